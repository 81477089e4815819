"""The measurements that the gate decides on."""
