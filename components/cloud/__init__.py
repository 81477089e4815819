"""Every call to Google Cloud, except those for files in Cloud Storage, which are in runtime/bucket.py."""
