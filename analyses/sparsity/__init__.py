"""Shin & Niv's (2021) comparison of sparsity conditions, from one estimate per participant."""
