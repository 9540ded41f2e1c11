//! What is known about the functions and types that a tree uses without defining them.

pub fn is_in(list: &str, name: &str) -> bool {
    list.split_ascii_whitespace().any(|word| word == name)
}

/// Each has a namesake that starts with `hpvm_`.
pub fn is_convertible(name: &str) -> bool {
    matches!(name, "malloc" | "calloc" | "realloc" | "aligned_alloc" | "strdup" | "free")
}

/// Returns memory for `free`.
pub fn allocates(name: &str) -> bool {
    is_in(
        "strndup wcsdup _strdup realpath canonicalize_file_name get_current_dir_name tempnam \
         memalign valloc pvalloc reallocarray reallocf backtrace_symbols __cxa_demangle \
         __builtin_malloc __builtin_calloc __builtin_realloc __builtin_strdup",
        name,
    )
}

/// The argument through which a function stores memory for `free`.
pub fn allocates_through(name: &str) -> Option<usize> {
    match name {
        "getline" | "getdelim" | "asprintf" | "vasprintf" | "posix_memalign" | "open_memstream"
        | "open_wmemstream" => Some(0),
        "scandir" => Some(1),
        _ => None,
    }
}

/// The argument that must be from the C library's heap.
pub fn needs_c_heap(name: &str) -> Option<usize> {
    match name {
        "reallocarray" | "reallocf" | "malloc_usable_size" | "cfree" | "free_sized"
        | "__builtin_free" | "__builtin_realloc" => Some(0),
        "__cxa_demangle" => Some(1),
        _ => None,
    }
}

pub fn returns_first_argument(name: &str) -> bool {
    is_in(
        "memcpy memmove memset strcpy strncpy strcat strncat fgets move forward exchange launder \
         static_cast reinterpret_cast const_cast dynamic_cast begin end next prev find find_if",
        name,
    )
}

/// Neither releases its arguments nor gives memory to release.
pub fn only_borrows(name: &str) -> bool {
    let has_prefix = |prefix: &str| {
        name.strip_prefix(prefix).is_some_and(|rest| rest.len() < 8 && !rest.contains('_'))
    };
    let is_family = ["str", "mem", "wcs", "ato", "is", "exec"].into_iter().any(has_prefix)
        || ["hpvm_", "pthread_", "__builtin_", "EXPECT_", "ASSERT_"]
            .iter()
            .any(|p| name.starts_with(p))
        || ["printf", "scanf"].iter().any(|suffix| name.ends_with(suffix));
    let is_listed = is_in(
        "assert puts fputs putc fputc putchar getc fgetc getchar fread fwrite read write pread \
         pwrite send recv open fopen stat perror putenv setenv getenv setvbuf qsort bsearch bzero \
         tolower toupper abs rand sqrt strtok_r use_on_device done_use_on_device va_start va_end \
         lseek ftell fseek close fclose fstat time clock sysconf pow floor ceil typeid \
         sort fill copy min max swap string vector make_pair",
        name,
    );
    (is_family || is_listed || returns_first_argument(name)) && !name.contains("dup")
}

/// Deletes what it is given.
pub fn is_owner(name: &str) -> bool {
    is_in(
        "unique_ptr shared_ptr auto_ptr scoped_ptr scoped_array shared_array default_delete \
         ptr_vector QScopedPointer QSharedPointer",
        name,
    )
}

pub fn stores_in_container(method: &str) -> bool {
    ["push", "emplace", "insert"].iter().any(|prefix| method.starts_with(prefix))
        || is_in("try_emplace assign resize fill", method)
}

pub fn gives_element(method: &str) -> bool {
    is_in("at front back top value", method)
}

/// An iterator stands for its container, and a smart or atomic pointer for its pointer.
pub fn gives_receiver(method: &str) -> bool {
    is_in("begin cbegin rbegin end find lower_bound data get release load exchange", method)
}

/// A template whose arguments a constructor call may leave to be deduced.
pub fn is_std_template(name: &str) -> bool {
    is_in(
        "pair tuple vector array list forward_list deque set multiset map multimap unordered_set \
         unordered_map optional function atomic complex valarray queue stack priority_queue \
         lock_guard unique_lock scoped_lock shared_ptr weak_ptr span basic_string",
        name,
    )
}

pub fn is_qualifier(token: &str) -> bool {
    matches!(token, "*" | "const" | "volatile")
}

/// A macro that system headers read, so that it must come before the first of them.
pub fn is_feature_macro(name: &str) -> bool {
    name.starts_with('_') && name.contains("_SOURCE")
        || ["__STDC_", "_GLIBCXX_", "_LIBCPP_", "_CRT_"].iter().any(|p| name.starts_with(p))
        || is_in("_FILE_OFFSET_BITS _TIME_BITS _REENTRANT _THREAD_SAFE _WIN32_WINNT NDEBUG", name)
}

/// A header that by custom comes first: it is precompiled, or it sets feature-test macros.
pub fn is_leading_header(name: &str) -> bool {
    name.ends_with("config.h") || is_in("Python.h stdafx.h pch.h pch.hpp precompiled.h", name)
}
