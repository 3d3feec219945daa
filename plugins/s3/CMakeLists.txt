# Statically, since Debian's inih is set up through global variables.
find_library(MORTISE_INIH libinih.a REQUIRED)
mortise_add_bundled_plugin(s3
  SOURCES attributes.cc bucket.cc buckets.cc config_file.cc credentials.cc
          errors.cc hosts.cc instance.cc plugin.cc profiles.cc service.cc
          signing.cc tag_spelling.cc tree_attributes.cc tree_guard.cc
          upload.cc
  LIBRARIES mortise_cloud absl::time "${MORTISE_INIH}")
