find_library(MORTISE_ISAL isal REQUIRED)
mortise_add_bundled_plugin(gcs
  SOURCES attributes.cc bucket.cc buckets.cc composite.cc crc32c.cc
          credentials.cc key_file.cc plugin.cc resumable.cc scratch.cc
          signed_url.cc signer.cc writing.cc
  LIBRARIES mortise_cloud "${MORTISE_ISAL}")
