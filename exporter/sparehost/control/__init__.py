"""The running exporter: passes on an interval, and a reconciler between them."""
