"""What a fit to people returns: a comparison of accounts, and their parameters."""

from functools import cached_property

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes

from priorlens.analyses.people import plots, writing
from priorlens.analyses.report import Report, Section
from priorlens.analyses.result import Result
from priorlens.inference.account_fit import HIGH_PARETO_K
from priorlens.inference.summary import summarise
from priorlens.models.errors import InputError

SMALLEST_GAP = 4.0
"""Below this difference in ELPD, its standard error is unreliable (Sivula et al., 2020)."""


class PeopleResult(Result):
    """Accounts fitted to the same people.

    The ``posterior`` group has each parameter by participant, with ``*_population`` (the typical
    person) and ``*_spread`` (the SD between people, on the log or logit scale). The noise has a
    dimension ``account``. ``log_likelihood`` has a variable for each account, by participant.
    """

    def summary(self, name: str) -> pd.DataFrame:
        """Summarise a variable of the posterior, with ArviZ's diagnostics."""
        posterior = self.data["posterior"].to_dataset()
        if name not in posterior:
            raise InputError(f"name must be one of {', '.join(map(str, posterior))}, not {name!r}.")
        return summarise(posterior[name])

    def frame(self, group: str) -> pd.DataFrame:
        """A group that holds a table, such as ``observed_data``."""
        return self.data[group].to_dataset().to_dataframe().reset_index(drop=True)

    def draws(self, name: str, account: str) -> xr.DataArray:
        """A variable's posterior under one account."""
        found = self.data["posterior"].to_dataset()[name]
        return found.sel(account=account, drop=True) if "account" in found.dims else found

    @cached_property
    def comparison(self) -> pd.DataFrame:
        """Leave-one-participant-out cross-validation, the best account first.

        ``elpd_diff`` is the gap to the best, and ``dse`` its standard error over people. An
        account is ``distinguished`` from the best if the gap passes both 4 and twice that error.
        """
        people = self.data["people"].to_dataset()
        elpd = people["elpd"].to_pandas()
        gaps = elpd - elpd.loc[elpd.sum(axis=1).idxmax()]
        unsound = (people["pareto_k"] > HIGH_PARETO_K) & ~people["refitted"]
        table = pd.DataFrame(
            {
                "elpd": elpd.sum(axis=1),
                "elpd_diff": gaps.sum(axis=1),
                "dse": gaps.std(axis=1) * np.sqrt(elpd.shape[1]),
                "people_best": elpd.eq(elpd.max()).sum(axis=1),
                "high_pareto_k": unsound.sum("participant").to_pandas(),
            }
        )
        table["distinguished"] = -table["elpd_diff"] > np.fmax(2 * table["dse"], SMALLEST_GAP)
        return table.sort_values("elpd", ascending=False, kind="stable").reset_index()

    @property
    def best(self) -> str:
        """The account with the highest ELPD. See `comparison` for whether its lead is clear."""
        return str(self.comparison["account"].iloc[0])

    @cached_property
    def population(self) -> pd.DataFrame:
        """The typical person and the spread between people, for each account's parameters."""
        rows = [
            summarise(self.draws(f"{quantity}_{level}", account)).assign(
                account=account, quantity=quantity, level=level
            )
            for account, quantity in self.checks[["account", "quantity"]].to_numpy()
            for level in ("population", "spread")
        ]
        return pd.concat(rows).set_index(["account", "quantity", "level"]).reset_index()

    @cached_property
    def checks(self) -> pd.DataFrame:
        """Prior-to-posterior contraction, and the adequacy of each parameter's range and cells."""
        return self.frame("checks")

    @cached_property
    def participants(self) -> pd.DataFrame:
        """Each person's posterior medians and 95% intervals, and their ELPD under each account.

        The noise, and the persistence or gain, are those of the best account.
        """
        elpd = self.data["people"]["elpd"].to_pandas().T
        parts = [elpd.idxmax(axis=1).rename("best_account")]
        for name, variable in self.data["posterior"].data_vars.items():
            if set(variable.dims) - {"account"} == {"chain", "draw", "participant"}:
                draws = self.draws(str(name), self.best)
                ends = summarise(draws, diagnostics=False)[["lower", "upper"]]
                parts += [draws.median(("chain", "draw")).to_pandas(), ends.add_prefix(f"{name}_")]
        table = pd.concat([*parts, elpd.add_prefix("elpd_")], axis=1)
        return table.rename_axis(index="participant", columns=None).reset_index()

    @property
    def fitted(self) -> pd.DataFrame:
        """The responses, beside each account's posterior mean prediction."""
        predictions = self.data["predictions"]["fitted"].to_pandas().T
        return self.frame("observed_data").join(predictions)

    def tables(self) -> dict[str, pd.DataFrame]:
        names = ("comparison", "population", "participants", "checks", "fitted")
        return {name: getattr(self, name) for name in names}

    def plot_comparison(self, ax: Axes | None = None) -> Axes:
        """Plot each account's ELPD against the best one's."""
        return plots.plot_comparison(self.comparison, ax)

    def plot_people(self, name: str, ax: Axes | None = None) -> Axes:
        """Plot each person's value of a parameter, with its interval."""
        return plots.plot_people(self.participants, name, ax)

    def _report(self, title: str, sections: list[Section], methods: str) -> Report:
        shared = writing.sections(self, methods)
        return Report(title, self.findings(), [*sections, *shared], self.notes, self.provenance())


class ObserversResult(PeopleResult):
    """The accounts of averaging, fitted to final estimates."""

    analysis = "observers"

    def findings(self) -> list[str]:
        return writing.findings(self)

    def report(self) -> Report:
        methods = (
            f"{writing.AVERAGING_METHODS} Each final estimate was the account's prediction plus "
            "independent normal noise."
        )
        return self._report("How people averaged", [writing.fit_section(self)], methods)
