"""The IMU, the magnetometer, the barometer and the GPS."""
