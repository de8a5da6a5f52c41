"""Reviewing the captions of one folder: `zhcap serve --folder`."""
