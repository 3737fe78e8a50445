# The ROS wheels export include folders that exist only where they were built, and CMake refuses those.
function(wpm_clear_missing_includes)
  get_directory_property(python_generators IMPORTED_TARGETS)
  list(FILTER python_generators INCLUDE REGEX "__rosidl_generator_py$")
  foreach(target IN LISTS python_generators)
    set_target_properties(${target} PROPERTIES INTERFACE_INCLUDE_DIRECTORIES "")
  endforeach()
endfunction()

# Deferred, because the targets appear with the find_package calls that follow project().
cmake_language(DEFER CALL wpm_clear_missing_includes)

# Leaves out the type support for C++, which nothing beside the wheels can use, and which is the slowest to compile.
macro(wpm_generate_for_python_only)
  list(FILTER AMENT_EXTENSIONS_rosidl_generate_idl_interfaces EXCLUDE REGEX "^rosidl_[a-z_]*_cpp:")
endmacro()

# Each type's serialiser is a short file that spends its time on the same few headers.
function(wpm_precompile_headers)
  target_precompile_headers(${PROJECT_NAME}__rosidl_typesupport_fastrtps_c PRIVATE
    <string> <fastcdr/Cdr.h> <rosidl_typesupport_fastrtps_c/serialization_helpers.hpp>
    <rosidl_typesupport_fastrtps_cpp/message_type_support.h>)
endfunction()
cmake_language(DEFER CALL wpm_precompile_headers)
