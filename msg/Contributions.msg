# One capture of the generic wave model: every path from a transmitter, over one or more hits, to a receiver.
#
# A path's place in the layout is its identity. With the axes slowest first:
#
#   slot = (((tile * num_tx + tx) * rays_per_tx + ray) * max_bounces + bounce) * group_size + receiver_slot
#
# A channel has one entry for each of slot_indices, which lists the valid slots. If `dense` is true,
# slot_indices is empty and a channel has max_contributions entries, which are zero where `valid` is.
# A channel that was not requested is empty. Vectors are flat: x, y, z of one entry, then of the next.
#
# wpm_ros.generic.ContributionArrays.from_message shapes all of this into NumPy arrays.

uint8 ELECTROMAGNETIC=0
uint8 MECHANICAL=1

std_msgs/Header header                   # The start of the capture, and the frame of tile 0.
uint64 capture_index                     # The capture's number in the sensor's schedule (frameId).
builtin_interfaces/Time capture_end      # frameEndTimeStampNs, which is also timestampNs.
geometry_msgs/Pose sensor_pose           # Tile 0 in the world frame, at the start of the capture. Metres.
geometry_msgs/Pose sensor_end_pose       # The same at its end.
geometry_msgs/Pose[] tile_poses          # [num_tiles] Each tile in the world frame, at the start.
geometry_msgs/Pose[] tile_end_poses      # [num_tiles] The same at the end.

bool configured                          # False until a configuration is accepted: there are then no poses or slots.
uint32 active_tx_pattern_index           # The accepted selectors.
uint32 active_rx_pattern_index
uint32 active_mapping_page_index
uint32 active_ray_pattern_index          # The one that the transmitter pattern emits.

uint8 wave_type
float64 wavelength_m
float64 wave_speed_mps

uint32 num_tiles
uint32 num_tx                            # In one tile.
uint32 rays_per_tx
uint32 max_bounces
uint32 group_size                        # Receiver slots of each hit.
uint32 max_contributions                 # The product of those five: all slots, valid or not.
uint32 num_rx                            # Elements of the active receiver pattern.
uint32 num_rays                          # The same as rays_per_tx.
uint32 num_groups                        # num_tx if the mapping is 1to1, otherwise 1.
uint32 num_target_rx_groups              # The same as num_groups.
uint32 num_tx_patterns                   # These four count what is active, so each is 1.
uint32 num_rx_patterns
uint32 num_ray_patterns
uint32 num_rx_group_maps
bool wrap_cols                           # The receivers are a full-circle grid.
bool rx_flat_index_equals_tx_flat_index  # The mapping is 1to1, and centred on the receiver of the same index.

# Empty unless the active pattern is a grid: 0, cells, rows, columns, 1 if column-major, 1 if a full circle.
uint32[] tx_grid_shape
uint32[] rx_grid_shape
uint32[] ray_grid_shape

int32[] receivers                        # [num_groups, group_size] The receiver of each slot; -1 is off the grid.
float32[] ray_weights                    # [rays_per_tx] Each ray's share of its transmitter's power.

# Empty unless the setting pattern_poses is true. A pose is x, y, z in metres and a quaternion x, y, z, w; +x is forward.
float32[] tx_poses                       # [num_tx, 7] In the tile's frame.
float32[] rx_poses                       # [num_rx, 7] In the tile's frame.
float32[] ray_poses                      # [rays_per_tx, 7] In the transmitter's frame.

string[] channels                        # The ones delivered, by their USD names, such as RoundTripDistanceM.
bool dense
uint32[] slot_indices                    # Increasing.

float32[] hit_pos_world                  # [entries, 3] The path's last hit in the world frame. Metres.
float32[] hit_pos_sensor_m               # [entries, 3] The same in its tile's frame, as it was at the firing.
float32[] rx_relative_pos_m              # [entries, 3] The same in the frame of the slot's receiver.
float32[] round_trip_distance_m          # The whole path, from the ray's origin to the receiver.
float32[] round_trip_velocity_mps        # How fast the path lengthens.
uint32[] num_bounces                     # Hits on the path, from 1.
uint32[] material_id                     # base + 256 * coating + 2048 * flags, at the last hit.
float32[] cos_angle                      # Cosine of the angle of incidence at the last hit.
float32[] accum_beam_range_divergence_m  # The path up to the last hit, times tan(sourceDivergence).
uint64[] delta_time_ns                   # When the ray was fired, after header.stamp.
float32[] power                          # Share of the ray's power per steradian toward the receiver. No spreading.
uint32[] valid                           # 0 or 1.
float32[] hit_vertices_m                 # [entries, 3 corners, 3] The hit triangle, in the receiver's frame.
float32[] geometry_area_m2               # The hit triangle's area.
uint32[] instance_id                     # The object at the last hit, from 1, as in the lidar's labels.
