"""FoundationPose's networks, as a second refiner and scorer. They need the `foundationpose` extra."""
