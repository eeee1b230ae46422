#!/usr/bin/env python3
"""Prints Raft's core as one source file, with bugs that can be switched on by name."""

import sys
from pathlib import Path

# For each bug: an expression of the core, and what takes its place.
BUGS = {
    "CommitsAnOldTermsEntryByCounting": ("stored >= term_start_", "true"),
    "ChangesBeforeTheLastChangeCommits": (
        "commit_ >= term_start_ && commit_ >= roster().version",
        "commit_ >= term_start_",
    ),
    "CountsAJoiningNode": ("follower->votes = member.votes()", "follower->votes = true"),
    "KeepsTheOldQuorum": ("values[quorum_ - 1]", "values[log_.RosterAt(term_start_).quorum() - 1]"),
    "ElectsByTheCommittedRoster": (
        "ballots_.Count(Standing::kVoter) >= roster().quorum()",
        "ballots_.Count(Standing::kVoter) >= committed_roster().quorum()",
    ),
    "KeepsARosterThatWasReplaced": ("roster().version > index", "false"),
    "DropsTheRosterOfASnapshot": ("std::move(roster).value_or(committed_roster())", "committed_roster()"),
}


def main(paths: list[str]) -> None:
    source = "".join(Path(path).read_text() for path in paths)
    for name, (right, wrong) in BUGS.items():
        if source.count(right) != 1:
            sys.exit(f"{name}: the core should have `{right}` once, and has it {source.count(right)} times")
        source = source.replace(right, f'(::flit::testing::planted_bug == "{name}" ? ({wrong}) : ({right}))')
    print('#include "flit/tests/raft/planted/planted_bug.h"', source, sep="\n")


if __name__ == "__main__":
    main(sys.argv[1:])
