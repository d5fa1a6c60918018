"""The ``priorlens`` command: choose a subcommand, run it, and turn faults into short messages."""

import argparse
import importlib
import sys
from collections.abc import Sequence

from priorlens.models.errors import InputError

# Each module has `add_arguments(parser)` and `run(args)`; only the chosen one is imported.
COMMANDS = {
    "demo": ("demo", "run the analyses on simulated participants"),
    "simulate": ("simulate", "write simulated example input"),
    "simplicity": ("simplicity.command", "infer people's priors over the degree of a function"),
    "causes": ("causes.command", "predict misjudged averages from latent-cause inference"),
    "sparsity": ("sparsity.command", "compare estimates between sparsity conditions"),
    "observers": ("people.observers_command", "fit and compare accounts of people's averages"),
    "tracking": ("people.tracking_command", "analyse trial-by-trial estimates of an average"),
    "conditioning": ("people.conditioning_command", "fit latent causes to conditioning data"),
    "bf": ("sparsity.bf_command", "compute a JZS Bayes factor from t and n"),
    "power": ("power.command", "plan a study before any data are collected"),
    "calibrate": ("calibration.command", "check the samplers on data simulated from their priors"),
    "replicate": ("replicate.command", "print both papers' claims beside our figures"),
}


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command line, and return its exit status."""
    argv = list(sys.argv[1:] if argv is None else argv)
    parser = argparse.ArgumentParser(
        prog="priorlens", description="Measure people's inductive biases with Bayesian models."
    )
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, (module_name, summary) in COMMANDS.items():
        subparser = commands.add_parser(name, help=summary, description=summary)
        if argv[:1] == [name]:
            module = importlib.import_module(f"priorlens.analyses.{module_name}")
            module.add_arguments(subparser)
    args = parser.parse_args(argv)
    try:
        if getattr(args, "out", None):
            from priorlens.analyses.output import check_folder

            check_folder(args.out, args.command)
        module.run(args)
    except BrokenPipeError:  # the reader, such as `head`, has seen enough
        return 141
    except (InputError, OSError) as error:
        print(f"priorlens: {error}", file=sys.stderr)
        return 2
    except MemoryError:
        print("priorlens: out of memory. Use fewer draws, or split the data.", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("priorlens: interrupted.", file=sys.stderr)
        return 130
    return 0
