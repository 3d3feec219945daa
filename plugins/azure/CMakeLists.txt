mortise_add_bundled_plugin(azure
  SOURCES account.cc attributes.cc blocks.cc container.cc containers.cc copy.cc
          entra.cc identity.cc managed_identity.cc plugin.cc sas.cc service.cc
          writing.cc
  LIBRARIES mortise_cloud)
