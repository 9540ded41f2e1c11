// `nlohmann::json` and its kin are used in place. hetero-dc applies this without an include.
#ifndef HPVM_DCLIB_ADAPTERS_NLOHMANN_JSON_HPP
#define HPVM_DCLIB_ADAPTERS_NLOHMANN_JSON_HPP

#include "../annotations.h"

// clang-format off

// The kinds are those of `value_t`. Only the array's type shows the allocator.

// From 3.11.3.
HPVM_MODEL(nlohmann::basic_json {
  kind = m_data.m_type;
  HPVM_REQUIRE(kind <= 9 && (kind < 1 || (kind > 3 && kind != 8) || m_data.m_value.object));
  m_data.m_value.object HPVM_WHEN(kind == 1)
      HPVM_STORAGE(argument(decltype(*m_data.m_value.array), 1));
  m_data.m_value.array HPVM_WHEN(kind == 2)
      HPVM_STORAGE(argument(decltype(*m_data.m_value.array), 1));
  m_data.m_value.string HPVM_WHEN(kind == 3)
      HPVM_STORAGE(argument(decltype(*m_data.m_value.array), 1));
  m_data.m_value.boolean HPVM_WHEN(kind == 4);
  m_data.m_value.number_integer HPVM_WHEN(kind == 5);
  m_data.m_value.number_unsigned HPVM_WHEN(kind == 6);
  m_data.m_value.number_float HPVM_WHEN(kind == 7);
  m_data.m_value.binary HPVM_WHEN(kind == 8)
      HPVM_STORAGE(argument(decltype(*m_data.m_value.array), 1));
});

// From 3.8.
HPVM_MODEL(nlohmann::basic_json {
  kind = m_type;
  HPVM_REQUIRE(kind <= 9 && (kind < 1 || (kind > 3 && kind != 8) || m_value.object));
  m_value.object HPVM_WHEN(kind == 1)
      HPVM_STORAGE(argument(decltype(*m_value.array), 1));
  m_value.array HPVM_WHEN(kind == 2)
      HPVM_STORAGE(argument(decltype(*m_value.array), 1));
  m_value.string HPVM_WHEN(kind == 3)
      HPVM_STORAGE(argument(decltype(*m_value.array), 1));
  m_value.boolean HPVM_WHEN(kind == 4);
  m_value.number_integer HPVM_WHEN(kind == 5);
  m_value.number_unsigned HPVM_WHEN(kind == 6);
  m_value.number_float HPVM_WHEN(kind == 7);
  m_value.binary HPVM_WHEN(kind == 8)
      HPVM_STORAGE(argument(decltype(*m_value.array), 1));
});

// clang-format on

#endif
