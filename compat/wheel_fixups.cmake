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
