import argparse
import sys
from pathlib import Path

from benchmarks import trust
from calibration import report
from calibration.fit import as_json, fit
from calibration.gather import gather
from calibration.scenes import make, planned
from novapose import InputError
from novapose.app.cli.common import print_table
from novapose.io.files import write_text
from novapose.registration.confidence.coefficients import FILE, coefficients

_CHECK_SEED = 1


def main() -> None:
    parser = argparse.ArgumentParser("python -m calibration", description="See docs/confidence.md.")
    parser.add_argument("work", type=Path, help="A folder outside the project, where the simulated sets are kept.")
    parser.add_argument("--python", default=sys.executable, help="The Python of the simulator's environment.")
    parser.add_argument("--trials", type=int, default=120, help="For each object of each set of stills.")
    parser.add_argument("--check", action="store_true", help="Only report on the coefficients in use.")
    options = parser.parse_args()
    sets = planned(options.work)
    for scenes in sets:
        make(scenes, options.work, options.python)
    if not options.check:
        samples = gather([scenes for scenes in sets if not scenes.held_out], options.work, options.trials)
        write_text(FILE, as_json(fit(samples)))
        coefficients.cache_clear()
        print(f"Fitted to {len(samples.kind)} samples, and wrote {FILE}.")
    samples = gather([scenes for scenes in sets if scenes.held_out], options.work, options.trials, _CHECK_SEED)
    print("\nSimulated objects that were not fitted on\n")
    print_table(list(report.by_probability(coefficients(), samples)))
    print_table(list(report.by_kind(coefficients(), samples)))
    print("\nThe data sets\n")
    print_table([{"work": name} | trust.summary(trust.results(work)) for name, work in trust.WORKS.items()])


if __name__ == "__main__":
    try:
        main()
    except InputError as error:
        sys.exit(f"error: {error}")
