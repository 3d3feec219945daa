find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(ZLIB REQUIRED)

add_library(mortise_training STATIC
  training/checkpoint.cc training/optimizer.cc training/recipe.cc
  training/safetensors.cc training/schedule.cc training/variables.cc)
target_include_directories(mortise_training PUBLIC .)
target_link_libraries(mortise_training
  PUBLIC Mortise::host PRIVATE nlohmann_json::nlohmann_json ZLIB::ZLIB)

# The benchmark trains with these too.
add_library(train_learner STATIC dataset.cc learner.cc networks.cc)
target_link_libraries(train_learner PUBLIC mortise_training PRIVATE ZLIB::ZLIB)

add_executable(train main.cc progress.cc run.cc)
target_link_libraries(train PRIVATE
  train_learner mortise_host_tooling CLI11::CLI11 ZLIB::ZLIB)
target_link_options(train PRIVATE "LINKER:--as-needed" "LINKER:--gc-sections")
add_dependencies(train mortise_plugins)
