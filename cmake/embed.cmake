# Writes to OUTPUT the source of FUNCTION, which HEADER declares. It returns the name and the text of
# each file in FOLDER that matches PATTERN.

file(GLOB_RECURSE paths FOLLOW_SYMLINKS RELATIVE ${FOLDER} ${FOLDER}/${PATTERN})
set(entries "")
foreach(path IN LISTS paths)
  file(READ ${FOLDER}/${path} hex HEX)
  string(REGEX REPLACE "(..)" "\\\\x\\1" escaped "${hex}")
  string(APPEND entries "      {\"${path}\", \"${escaped}\"},\n")
endforeach()

file(WRITE ${OUTPUT} "#include \"${HEADER}\"

auto ${FUNCTION}() -> decltype(${FUNCTION}()) {
  static constexpr decltype(${FUNCTION}())::value_type files[] = {
${entries}  };
  return files;
}
")
