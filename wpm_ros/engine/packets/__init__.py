"""Delivering a lidar's packets: over UDP, or to a pcap file. Nothing here loads until it is asked for."""
