# One firing cycle of an ultrasonic array: an echo envelope for each pair of a receiving mount and a channel.
#
#   way    = mount * num_channels + channel          (mounts count from 0, in name order)
#   sample s of a way is amplitudes[way * num_samples_per_signal_way + s]
#   it covers one-way ranges from (s + 1) * range_step_m to (s + 2) * range_step_m, half the length of the path
#
# wpm_ros.acoustic.SignalWayArrays.from_message shapes all of this into NumPy arrays.

uint8 VALID=64                       # The bit of `flags` that says a way received an echo.

std_msgs/Header header               # The start of the capture, and the sensor's frame.
uint64 capture_index                 # The capture's number in the sensor's schedule (frameId).
builtin_interfaces/Time capture_end
geometry_msgs/Pose sensor_pose       # In the world frame, at the start of the capture. Metres.
geometry_msgs/Pose sensor_end_pose   # The same at its end.
string[] mount_names                 # [num_mounts] As in the parameters, the Range topics and the TF frames.
geometry_msgs/Pose[] mount_poses     # [num_mounts] In the sensor's frame. A mount looks along its +x.

bool interference                    # Whether the pulses were summed with their phases (enableInterference).
uint32 cycle_index                   # The firing sequence that ran, from 0 in name order.
uint32 num_mounts
uint32 num_channels
uint32 num_signal_ways               # num_mounts * num_channels
uint32 num_samples_per_signal_way    # 320
uint32 num_elements                  # num_signal_ways * num_samples_per_signal_way
float32 center_frequency_hz
float32 sample_duration_us           # As configured. Interference mode always samples every 102.4 us.
float64 speed_of_sound_mps
float64 range_step_m                 # One-way range between samples, right in either mode.

float32[] amplitudes                 # [num_elements] Unitless, and proportional to received power.

# [num_signal_ways] each. All five are zero for a way that received no echo, although it may carry noise.
# The exception is bit 0x01 of `flags`, which is set if the way's transmitter or receiver has an obstacle too close to measure.
uint8[] flags
uint8[] transmitter_ids              # The mount that fired.
uint8[] receiver_ids                 # The mount that listened.
uint8[] channel_ids
int32[] time_offsets_ns              # When the mount fired, after header.stamp. Envelopes count from the firing.

uint8[] direct_ways                  # The ways on which a mount listened to its own pulse, with or without an echo.
