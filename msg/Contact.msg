# The start of one collision. The stamp is when it happened, and the frame is the world's.
std_msgs/Header header

# The prim paths of the solid body and of what it met.
string body
string other

geometry_msgs/Point position

# A unit vector that points from the other thing into the body.
geometry_msgs/Vector3 normal

# How fast the two approached along the normal, in m/s.
float64 closing_speed
