"""The names of partitions: those that the jobs give, and those that users do."""

ONLY_PARTITION = "all"
TRAINING, TESTING, VALIDATION = "1_Training", "2_Testing", "3_Validation"
NEW_USERS = f"{TESTING}_new_users"

USUAL_NAMES = {
    "training": r"(?<![a-z])(train|trn(?![a-z]))|训练|訓練|培训",
    "validation": r"(?<![a-z])(valid|val(?![a-z]))|验证|驗證",
    "testing": r"(?<![a-z])(test|hold[ _-]?out)|测试|測試",
}
"""For each role, a pattern to search a lower-case name for."""
OUT_OF_TIME = r"(?<![a-z])(oot|otv|out[ _-]?of[ _-]?(time|period))(?![a-z])|跨时间|时间外"
"""Testing rows from a later time, whatever else their name says."""
