"""Design analysis: what a study can show, worked out before any data are collected."""
