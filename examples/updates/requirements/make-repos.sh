#!/bin/sh
# Makes a git repository of each folder under repos/, in the folder given.
set -eu
repos=${1:?name an empty folder}
cp -r repos/. "$repos"
for name in greeter tools texts; do
  sh ../../commit.sh "$repos/$name"
done
sed "s|REPOS|$repos|" repos/shop/requirements.yml > "$repos/shop/requirements.yml"
sh ../../commit.sh "$repos/shop"
GIT_ALLOW_PROTOCOL=file git -C "$repos/shop" submodule --quiet add "$repos/texts"
sh ../../commit.sh "$repos/shop"
