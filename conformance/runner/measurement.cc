#include "runner/measurement.h"

#include <cassert>

#include "mortise/sdk/text.h"

namespace mortise::conformance {

void NoteMeasured(const Journal& journal, const Measurement& measurement) {
  journal.Add(Note::kMeasured,
              {Cat(measurement.type), measurement.name, measurement.what,
               Cat(measurement.count), Cat(measurement.median),
               Cat(measurement.p95), Cat(measurement.bytes), measurement.dtype,
               Cat(measurement.cpu_median), measurement.remark});
}

Measurement MeasurementIn(const Note& note) {
  const std::vector<std::string>& fields = note.fields;
  assert(note.kind == Note::kMeasured && fields.size() == 10);
  return {.type = static_cast<Measurement::Type>(std::stoi(fields[0])),
          .name = fields[1],
          .what = fields[2],
          .count = std::stoll(fields[3]),
          .median = std::stod(fields[4]),
          .p95 = std::stod(fields[5]),
          .bytes = std::stoll(fields[6]),
          .dtype = fields[7],
          .cpu_median = std::stod(fields[8]),
          .remark = fields[9]};
}

}  // namespace mortise::conformance
