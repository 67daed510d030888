"""The parts of the What-if page. Every answer is the exporter's."""
