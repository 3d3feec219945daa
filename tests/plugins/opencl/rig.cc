#include "rig.h"

namespace mortise {

Host NewOpenCLHost() {
  Host host = Must(Host::Create());
  Must(host.Load(BundledPlugin("opencl")));
  Must(host.Load(BundledPlugin("reference")));
  Must(host.SetOption("", "fallback", ""));
  return host;
}

void OpenCL::SetUp() {
  // Another host, so that the test may still set options.
  NEEDS(Must(NewOpenCLHost().CountDevices(kForever, "opencl")) > 0,
        "install an OpenCL driver, such as pocl-opencl-icd");
}

const Place& OpenCL::device() {
  if (!device_.get()) device_ = Must(host_.OpenPlace(kForever, "opencl:0"));
  return device_;
}

void OpenCL::Set(std::string_view option, std::string_view value) const {
  Must(host_.SetOption("opencl", option, value));
}

std::unique_ptr<Device> OpenCL::OpenDirectly() const {
  return Must(Must(host_.CreateDriver(kForever, "opencl"))->Open(kForever, 0));
}

}  // namespace mortise
