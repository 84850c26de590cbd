"""Diffusion priors behind one denoiser interface. They need the `neural` extra."""
