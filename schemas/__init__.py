"""Contracts: every table, the params model, and a manifest per data source."""
