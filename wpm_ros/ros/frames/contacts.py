"""Contacts as ROS messages, and back. They need no node."""

from geometry_msgs.msg import Point

from wpm_ros.bodies.physics.contact import Contact
from wpm_ros.msg import Contact as ContactMessage
from wpm_ros.sensors.base.ros.messages import header, nanoseconds, vector3

CONTACTS_TOPIC = "contacts"
"""It is below the driver's node."""


def contact_message(contact: Contact, world_frame: str, origin_ns: int) -> ContactMessage:
    x, y, z = contact.position
    return ContactMessage(
        header=header(contact.time_ns + origin_ns, world_frame),
        body=contact.body,
        other=contact.other,
        position=Point(x=x, y=y, z=z),
        normal=vector3(contact.normal),
        closing_speed=contact.closing_speed,
    )


def contact_of(message: ContactMessage) -> Contact:
    """Returns a message's contact, whose time is the ROS time."""
    position, normal = ((item.x, item.y, item.z) for item in (message.position, message.normal))
    return Contact(
        nanoseconds(message.header.stamp), message.body, message.other, position, normal, message.closing_speed
    )
