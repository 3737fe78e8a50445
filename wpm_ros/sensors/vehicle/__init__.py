"""The rules of the Nexus schemas, which describe a vehicle and its scene."""
