cmake_minimum_required(VERSION 3.20)
project(wpm_ros)

if("$ENV{ROS_DISTRO}" STREQUAL "humble")
  message(FATAL_ERROR "wpm_ros needs ROS 2 Jazzy. Humble can neither run the driver nor read its bags: see docs/install.md.")
endif()

option(WPM_PIP_BUILD "setup.py drives this build, and installs the Python sources and the wpm command itself" OFF)

find_package(ament_cmake REQUIRED)
find_package(ament_cmake_python REQUIRED)
find_package(rosidl_default_generators REQUIRED)
find_package(builtin_interfaces REQUIRED)
find_package(geometry_msgs REQUIRED)
find_package(std_msgs REQUIRED)

if(WPM_PIP_BUILD)
  wpm_generate_for_python_only()
endif()
file(GLOB interfaces CONFIGURE_DEPENDS RELATIVE "${PROJECT_SOURCE_DIR}" msg/*.msg srv/*.srv)
rosidl_generate_interfaces(${PROJECT_NAME} ${interfaces} DEPENDENCIES builtin_interfaces geometry_msgs std_msgs)

if(NOT WPM_PIP_BUILD)
  # The generators already call ament_python_install_package for this name, and it can be called only once.
  install(DIRECTORY wpm_ros/ DESTINATION "${PYTHON_INSTALL_DIR}/${PROJECT_NAME}" PATTERN "__pycache__" EXCLUDE)
  install(PROGRAMS scripts/wpm DESTINATION bin)
endif()
install(PROGRAMS scripts/driver DESTINATION lib/${PROJECT_NAME})
install(DIRECTORY config launch resource DESTINATION share/${PROJECT_NAME} PATTERN "__pycache__" EXCLUDE)

ament_export_dependencies(rosidl_default_runtime)
ament_package()
