"""The ultrasonic sensor."""
