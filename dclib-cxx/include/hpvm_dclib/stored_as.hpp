// How a type that cannot be relocated says what to store in its place.
#ifndef HPVM_DCLIB_STORED_AS_HPP
#define HPVM_DCLIB_STORED_AS_HPP

namespace hpvm {

// Specialize it with these members:
//
//   using type = ...;                 any type that can be in a snapshot
//   static type store(const T&);
//   static T rebuild(const type&);
//
// Either function may fail, by throwing or by returning an empty std::optional of its result. A
// partial specialization may put a std::enable_if_t in the second parameter. One whose `type` is
// void refuses that T.
template <class T, class = void>
struct stored_as {};

namespace detail {

// The base of a container's specialization. Its elements are then checked for pointers to them.
struct OwnsElements {};

}  // namespace detail

}  // namespace hpvm

#endif
