# bundle://: a read-only package of many files in one.
find_package(ZLIB REQUIRED)

mortise_add_bundled_plugin(bundle
  SOURCES address.cc archive_cache.cc attributes.cc checksum.cc directory.cc end_record.cc
          entry_name.cc entry_reader.cc filesystem.cc inflation.cc name_order.cc
  LIBRARIES Mortise::sdk mortise_base mortise_zip ZLIB::ZLIB)
