#!/bin/sh
# Stands for a database migration: slow, and no playbook.
set -eu
for table in users orders invoices; do
  echo "Migrating $table..."
  sleep 1.5
done
echo "3 tables migrated."
