// How much a seeded test repeats itself.

#ifndef MORTISE_TESTS_SUPPORT_ROUNDS_H_
#define MORTISE_TESTS_SUPPORT_ROUNDS_H_

#include <cstdint>

namespace mortise {

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
inline constexpr bool kSanitized = true;
#else
inline constexpr bool kSanitized = false;
#endif

// Gives `plain`, or a fifth of it under a sanitizer. Such a build is ten times
// as slow, and the later rounds seldom reach code that the first ones do not.
constexpr uint32_t Rounds(uint32_t plain) {
  return kSanitized ? plain / 5 : plain;
}

}  // namespace mortise

#endif  // MORTISE_TESTS_SUPPORT_ROUNDS_H_
