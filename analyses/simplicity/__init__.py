"""Little & Shiffrin's simplicity bias: people's priors over the degree of a function."""
