<?xml version="1.0" encoding="UTF-8"?>
<!-- The Fast DDS profile that the driver uses unless FASTRTPS_DEFAULT_PROFILES_FILE names another. -->
<profiles xmlns="http://www.eprosima.com">
  <!-- The default segment of 0.5 MB is smaller than one cloud, which best-effort readers then never get whole. -->
  <transport_descriptors>
    <transport_descriptor>
      <transport_id>wpm_shared_memory</transport_id>
      <type>SHM</type>
      <segment_size>134217728</segment_size>
    </transport_descriptor>
  </transport_descriptors>
  <participant profile_name="wpm" is_default_profile="true">
    <rtps>
      <userTransports>
        <transport_id>wpm_shared_memory</transport_id>
      </userTransports>
      <!-- A newcomer often finds us only at our next announcement, which by default comes every three seconds. -->
      <builtin>
        <discovery_config>
          <leaseAnnouncement>
            <sec>0</sec>
            <nanosec>250000000</nanosec>
          </leaseAnnouncement>
        </discovery_config>
      </builtin>
    </rtps>
  </participant>
  <!-- A reader asks for a lost fragment when it gets a heartbeat, which by default comes every three seconds. -->
  <data_writer profile_name="wpm" is_default_profile="true">
    <historyMemoryPolicy>PREALLOCATED_WITH_REALLOC</historyMemoryPolicy>
    <times>
      <heartbeatPeriod>
        <sec>0</sec>
        <nanosec>20000000</nanosec>
      </heartbeatPeriod>
    </times>
  </data_writer>
</profiles>
