"""What the sensors' `ros` modules share. It needs the messages, but no node."""
