"""What the benchmarks with named parts and targets share."""

import argparse


def report(name, figure, met=None):
    print(f"{'' if met is None else 'met' if met else 'MISSED':7}{name}: {figure}", flush=True)
    return met is None or bool(met)


def run_parts(description, *parts):
    """Run those that the command line names. Gives the exit status: 1 if a target is missed."""
    named = {part.__name__: part for part in parts}
    parser = argparse.ArgumentParser(description=description.splitlines()[0])
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(named)}; all by default")
    parser.add_argument("--quick", action="store_true", help="a few simulations only")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(named):
        parser.error(f"no such part: {', '.join(unknown)}")
    met = [each for name in options.parts or named for each in named[name](options.quick)]
    return int(not all(met))
