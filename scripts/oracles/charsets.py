"""Reads translated messages in the legacy encodings of their languages, and counts wrong guesses.

The messages come from the gettext catalogues in /usr/share/locale. A word or two can be a word in
several encodings, so only a wrong guess at a long text that is not marked as doubtful is a failure.
"""

import gettext
import random
import sys
import tempfile
from collections import Counter
from pathlib import Path

from harness import Bench

CODECS = {
    "cp949": "ko",
    "cp932": "ja",
    "euc-jp": "ja",
    "gbk": "zh_CN",
    "cp950": "zh_TW",
    "cp874": "th",
    "cp1250": "cs hr hu pl",
    "iso8859-2": "cs pl",
    "cp1251": "bg ru uk",
    "koi8-r": "ru",
    "cp866": "ru",
    "cp1252": "da de es fi fr is it pt_BR sv",
    "cp1253": "el",
    "iso8859-7": "el",
    "cp1254": "tr",
    "cp1255": "he",
    "cp1256": "ar",
    "cp1257": "lt lv",
}
#: How many messages make a file, and how many such files there are for each language and codec.
SIZES = {1: 40, 4: 30, 30: 10}


def messages(language: str, codec: str) -> list[str]:
    """The messages that the codec can hold, without the catalogues that are lists of names."""
    found: list[str] = []
    for path in sorted(Path("/usr/share/locale", language).glob("LC_MESSAGES/*.mo")):
        if not path.name.startswith(("iso_", "xkeyboard")):
            with path.open("rb") as file:
                try:
                    catalogue: dict[str, str] = vars(gettext.GNUTranslations(file))["_catalog"]
                except (OSError, ValueError, IndexError):
                    continue
            found += (" ".join(text.split()) for key, text in catalogue.items() if key)
    return [
        text
        for text in found
        if not text.isascii() and text.encode(codec, "ignore").decode(codec) == text
    ]


def main() -> None:
    rng = random.Random(1)
    tallies = {size: Counter[str]() for size in SIZES}
    with tempfile.TemporaryDirectory(prefix="toolcell-oracle-") as directory:
        bench = Bench(Path(directory).resolve())
        workspace = bench.folder("work")
        with bench.serve(workspace) as server:
            for codec, language in ((c, it) for c, each in CODECS.items() for it in each.split()):
                if not (texts := messages(language, codec)):
                    sys.exit(f"/usr/share/locale has no messages in the language {language}")
                for size in (size for size, count in SIZES.items() for _ in range(count)):
                    start = rng.randrange(len(texts))
                    lines = texts[start : start + size]
                    (workspace / "a").write_bytes("\n".join([*lines, ""]).encode(codec))
                    answer = server.call("read", file_path="a")
                    is_wrong = not all(line in answer for line in lines)
                    is_doubtful = "doubtful guess" in answer
                    tallies[size].update(
                        files=1,
                        wrong=is_wrong,
                        doubtful=is_doubtful,
                        unmarked=is_wrong and not is_doubtful,
                    )
    print(
        "| messages in a file | files | misread | called doubtful | misread, not called doubtful |"
    )
    print("| --- | --- | --- | --- | --- |")
    for size, tally in tallies.items():
        counts = (str(tally[key]) for key in ("files", "wrong", "doubtful", "unmarked"))
        print(f"| {size} | {' | '.join(counts)} |")
    sys.exit(tallies[max(SIZES)]["unmarked"] > 0)


if __name__ == "__main__":
    main()
