"""A real Keystone, Placement and Nova on 127.0.0.1, run by the Python of .tools/openstack.

Nova's hypervisors are fakes, and its Neutron, Glance and Cinder are the stand-ins of its own test suite.
tests/support/openstack.py starts and drives it.
"""
