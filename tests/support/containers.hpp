// The standard containers with DeepCopyAlloc, by short names.
#ifndef HPVM_TEST_CONTAINERS_HPP
#define HPVM_TEST_CONTAINERS_HPP

#include <hpvm_dclib.hpp>
#include <string>
#include <vector>

template <class T>
using Vector = std::vector<T, DeepCopyAlloc<T>>;
template <class Char>
using BasicString = std::basic_string<Char, std::char_traits<Char>, DeepCopyAlloc<Char>>;
using String = BasicString<char>;

// Too long for a string to hold in itself.
inline String long_text(int number) {
  return String("a text that needs its own block, number ") + std::to_string(number).c_str();
}

#endif
