"""Shin & Niv's predictions for a user's sequences: latent causes against error-driven learning."""
