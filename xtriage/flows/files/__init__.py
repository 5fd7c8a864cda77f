"""Flow files to the flow table: CSV and its relatives, JSON lines and Parquet, recognised by their columns."""

from xtriage.flows.files.reader import Outline, outline_flow_files, read_flow_files

__all__ = ["Outline", "outline_flow_files", "read_flow_files"]
