"""Measurements that are not stages of the pipeline."""
