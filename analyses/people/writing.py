"""The findings and report sections that all fits to people share."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from priorlens.analyses.people import plots
from priorlens.analyses.people.accounts import LABELS
from priorlens.analyses.report import Section
from priorlens.analyses.style import panels

if TYPE_CHECKING:
    from priorlens.analyses.people.result import PeopleResult

IDENTIFIED = 0.5  # the contraction at which data have halved a prior's variance
CROWDED_EDGE = 0.25
COARSE_CELL = 3
NOISY_FILTER = 0.25
MAX_R_HAT, MIN_ESS = 1.02, 200

AVERAGING_METHODS = (
    "The latent-cause observer used a Chinese restaurant process with concentration α and "
    "consequential regions (Shin & Niv, 2021), and weighted a cause of n events by n to the "
    "power of one minus the distortion."
)


def interval(row: pd.Series) -> str:
    """A summary's mean and interval."""
    return f"{row['mean']:.3g} (95% interval {row['lower']:.3g} to {row['upper']:.3g})"


def findings(result: "PeopleResult") -> list[str]:
    """The comparison, the parameters of the best account and of latent causes, and warnings."""
    shown = _featured(result)
    return [
        _comparison(result),
        *(sentence for account in shown for sentence in _parameters(result, account)),
        *_warnings(result, shown),
    ]


def convergence(summary: pd.DataFrame) -> list[str]:
    """A warning if the chains behind any ``account`` of a summary have not mixed."""
    poor = summary[(summary["r_hat"] > MAX_R_HAT) | (summary["ess_bulk"] < MIN_ESS)]
    if poor.empty:
        return []
    r_hat, ess = poor["r_hat"].max(), poor["ess_bulk"].min()
    what = _listed(poor["account"].drop_duplicates(), LABELS)
    return [
        f"The chains for {what} have not mixed well (R-hat up to {r_hat:.2f}, effective sample "
        f"size down to {ess:.0f}). Run again with more draws."
    ]


def _featured(result: "PeopleResult") -> list[str]:
    fitted = set(result.comparison["account"])
    return [name for name in dict.fromkeys([result.best, "latent_causes"]) if name in fitted]


def _listed(names: pd.Series, labels: dict[str, str], word: str = "and") -> str:
    *others, last = (labels.get(name, name) for name in names)
    return f"{', '.join(others)} {word} {last}" if others else last


def _comparison(result: "PeopleResult") -> str:
    table, people = result.comparison, len(result.participants)
    if len(table) == 1:
        return f"Only one account was fitted: {LABELS[result.best]}."
    runner_up, others = table.iloc[1], table.iloc[1:]
    error = f" (standard error {runner_up['dse']:,.1f})" if people > 1 else ""
    text = (
        f"Leaving out one participant at a time ({people:,} in all), the best account is "
        f"{LABELS[result.best]}: {abs(runner_up['elpd_diff']):,.1f} ahead of "
        f"{LABELS[runner_up['account']]} in expected log predictive density{error}."
    )
    tied = others.loc[~others["distinguished"], "account"]
    if len(tied):
        text += f" These data cannot tell it apart from {_listed(tied, LABELS, 'or')}."
    return text + (" With one person, this says nothing of others." if people == 1 else "")


def _parameters(result: "PeopleResult", account: str) -> list[str]:
    typical = result.population.query("level == 'population'")
    values = [
        f"{plots.NAMES.get(row['quantity'], row['quantity'])} {interval(row)}"
        for _, row in typical[typical["account"] == account].iterrows()
    ]
    found = [f"Under {LABELS[account]}, the typical person has {'; '.join(values)}."]
    checks = result.checks[result.checks["account"] == account]
    for column, problem in (
        ("population_contraction", "for the population, so the prior has a large say"),
        ("person_contraction", "person by person, so people's values mostly echo the population's"),
    ):
        weak = checks[checks[column] < IDENTIFIED]
        if len(weak):
            amounts = ", ".join(f"{amount:z.2f}" for amount in weak[column])
            found.append(
                f"The data do not identify {_listed(weak['quantity'], plots.NAMES, 'or')} "
                f"{problem} (prior-to-posterior contraction {amounts}; 1 is complete)."
            )
    crowded = checks.loc[checks["at_edge"] > CROWDED_EDGE, "quantity"]
    if len(crowded):
        found.append(
            f"Many people lie at an end of the allowed range of {_listed(crowded, plots.NAMES)}, "
            "so read those values as bounds."
        )
    return found


def _warnings(result: "PeopleResult", featured: list[str]) -> list[str]:
    found = convergence(result.population)
    unsound = result.comparison.loc[result.comparison["high_pareto_k"] > 0, "account"]
    if len(unsound):
        found.append(
            f"Cross-validation may flatter {_listed(unsound, LABELS)}: some people's Pareto k is "
            "above 0.7. See comparison.csv."
        )
    checks = result.checks[result.checks["account"].isin(featured)]
    coarse = checks.loc[checks["cell_width"] > COARSE_CELL, "quantity"]
    if len(coarse):
        found.append(
            f"Some people's data fix {_listed(coarse, plots.NAMES)} more finely than the grid can "
            "show, so their intervals are about one cell wide."
        )
    if _filter_share(result) > NOISY_FILTER:
        found.append(
            f"The particle filter's error is {_filter_share(result):.0%} of the response noise, "
            "which counts against latent causes. Run again with more particles."
        )
    return found


def _filter_share(result: "PeopleResult") -> float:
    """The filter's Monte Carlo error, over the typical person's response noise."""
    if "latent_causes" not in set(result.comparison["account"]):
        return 0.0
    error = float(result.data["predictions"]["filter_error"].sel(account="latent_causes"))
    if "gain" in result.data["posterior"]:
        error *= float(abs(result.draws("gain", "latent_causes")).median())
    return error / float(result.draws("noise_population", "latent_causes").median())


def fit_section(result: "PeopleResult") -> Section:
    """Estimates against the predictions of the featured accounts."""
    fitted, shown = result.fitted, _featured(result)
    figure, ax = panels(1, len(shown), sharex=True, sharey=True)
    for account, panel in zip(shown, ax[0], strict=True):
        plots.plot_against(fitted[account], fitted["estimate"], panel)
        panel.set(xlabel=f"Prediction of {LABELS[account]}", ylabel="Estimate")
    caption = (
        "People's estimates against the posterior mean predictions. The best of several accounts "
        "can still fit badly: look for dots that stray from the line in a pattern."
    )
    return Section("Fit", [caption, figure])


def sections(result: "PeopleResult", methods: str) -> list[Section]:
    """The comparison, parameters, diagnostics and methods."""
    comparison, ax = panels(height=1 + 0.3 * len(result.comparison))
    result.plot_comparison(ax[0, 0])
    checks = result.checks
    names = checks.loc[checks["account"].isin(_featured(result)), "quantity"].unique()
    people, ax = panels(-(-len(names) // 2), 2, height=2.5)
    for name, panel in zip(sorted(names, key="noise".__eq__), ax.flat, strict=False):
        result.plot_people(name, panel)
    for panel in ax.flat[len(names) :]:
        panel.remove()

    def readable(table: pd.DataFrame) -> pd.DataFrame:
        labelled = table.assign(account=table["account"].map(LABELS))
        return labelled.rename(columns=lambda name: name.replace("_", " "))

    worst = result.population.groupby(["account", "quantity"], as_index=False).agg(
        r_hat=("r_hat", "max"), ess=("ess_bulk", "min")
    )
    worst["r_hat"] = worst["r_hat"].map("{:.3f}".format)
    settings = result.settings
    compared = [
        "How well each account predicts a person who was left out, with that person's own "
        "parameters integrated out. Bars are two standard errors of the difference.",
        comparison,
        readable(result.comparison),
    ]
    parameters = [
        "Each person's posterior median and 95% interval. The noise is the best account's.",
        people,
        "The typical person, and the SD between people on the log or logit scale.",
        readable(result.population.loc[:, :"upper"].drop(columns="sd")),
    ]
    diagnostics = [
        "Contraction is the share of a prior's variance that the data remove; a person's prior "
        "is the fitted population. Cell width is in SDs of the sharpest person's likelihood. The "
        f"filter's Monte Carlo error is {_filter_share(result):.1%} of the response noise.",
        readable(checks.merge(worst).round(3).replace({"cell_width": {0: np.nan}})),
    ]
    shared = (
        f"{methods} The filter ran twice with {settings['particles']} particles and common random "
        "numbers over a grid, and was interpolated by cubic splines. People's parameters were "
        "normal on a log or logit scale, within fixed ranges, and their noise variances inverse "
        f"gamma. Each account was sampled in PyMC with {settings['chains']} chains of "
        f"{settings['draws']:,} draws. Accounts were compared by Pareto-smoothed "
        "leave-one-participant-out cross-validation in ArviZ."
    )
    return [
        Section("Comparison of accounts", compared),
        Section("Parameters", parameters),
        Section("Diagnostics", diagnostics),
        Section("Methods", [shared]),
    ]
