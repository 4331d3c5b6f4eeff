#!/bin/sh
# Commits everything in a folder, and first makes it a git repository if it is none.
set -eu
cd "${1:?name a folder}"
[ -e .git ] || git init --quiet --initial-branch=main
git add --all
git -c user.name=Example -c user.email=example@example.invalid -c commit.gpgsign=false commit --quiet --message=Change
