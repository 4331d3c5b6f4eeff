"""What Outlast's plugins do inside Ansible. They put this package on Python's path."""
