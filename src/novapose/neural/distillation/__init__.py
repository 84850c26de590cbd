"""Meshes from diffusion priors, by score distillation. It needs the `neural` extra."""
