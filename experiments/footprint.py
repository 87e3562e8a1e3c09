"""What a command costs: compiling on the first run, starting up afterwards, and peak memory on a large corpus."""

from pathlib import Path
from tempfile import TemporaryDirectory

from experiments.common import parser, run_python, show

TINY = "cats chase mice\ndogs chase cats\nbanks lend money\nmoney buys shares\n"


def main() -> None:
    options = parser(__doc__).parse_args()
    with TemporaryDirectory() as folder:
        tiny = Path(folder, "tiny.txt")
        tiny.write_text(TINY)
        commands = {
            "--help": ["--help"],
            "four documents, first run (compiles)": ["fit", tiny, "-k", 2],
            "four documents, later runs": ["fit", tiny, "-k", 2],
            **{f"{path.parent.name}, K=100": ["fit", path, "-k", 100] for path in options.corpora},
        }
        runs = {
            name: run_python("-m", "ppl_lda", *command, NUMBA_CACHE_DIR=folder) for name, command in commands.items()
        }
    show("Whole commands", [{"Command": name, "Seconds": run[1], "Peak MB": run[2]} for name, run in runs.items()])


if __name__ == "__main__":
    main()
