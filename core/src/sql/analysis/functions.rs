//! The functions and names that warehouses build in. A function that is not listed is assumed to do anything.

use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Class {
    /// One value for each row, on every warehouse that has it.
    Scalar,
    Aggregate,
    /// It makes rows of a list, or columns of a struct.
    Spreading,
    /// It stands for the columns that match a pattern.
    ColumnPattern,
    Unknown,
}

const AGGREGATES: &str = "
    any_value approx_count_distinct approx_quantile approx_quantiles approx_top_count approx_top_k arbitrary arg_max
    arg_min argmax argmin array_agg array_concat_agg avg bit_and bit_or bit_xor bool_and bool_or corr count count_if
    countif covar_pop covar_samp entropy every first geomean group_concat grouping grouping_id histogram json_agg
    json_group_array json_group_object json_object_agg jsonb_agg jsonb_object_agg kurtosis last list listagg logical_and
    logical_or mad max max_by mean median min min_by mode percentile_cont percentile_disc product quantile quantile_cont
    quantile_disc regr_intercept regr_r2 regr_slope skewness stddev stddev_pop stddev_samp string_agg sum var_pop
    var_samp variance";

const SCALARS: &str = "
    coalesce error greatest if iff ifnull iif least nullif nullifzero num_nonnulls num_nulls nvl nvl2 row try
    typeof zeroifnull

    abs acos acosh asin asinh atan atan2 atanh bit_count cbrt ceil ceiling cos cosh cot degrees div even exp factorial
    floor gamma gcd ieee_divide is_inf is_nan isfinite isinf isnan lcm lgamma ln log log10 log2 mod pi pow power
    radians rand random round round_even safe_add safe_divide safe_multiply safe_negate safe_subtract scale sign sin
    sinh sqrt tan tanh trim_scale trunc width_bucket xor

    ascii base64 bit_length btrim byte_length char_length character_length charindex chr concat concat_ws contains
    contains_substr damerau_levenshtein decode editdistance encode ends_with endswith format from_base64 from_hex
    hamming hex initcap instr jaccard jaro_similarity jaro_winkler_similarity lcase left left_grapheme len length
    levenshtein lower lpad ltrim nfc_normalize normalize octet_length position prefix printf quote_ident quote_literal
    regexp_contains regexp_count regexp_escape regexp_extract regexp_extract_all regexp_full_match regexp_instr
    regexp_like regexp_match regexp_replace regexp_split_to_array regexp_substr repeat replace reverse right rpad
    rtrim soundex split split_part starts_with startswith str_split string string_split string_split_regex
    string_to_array strip_accents strlen strpos substr substring suffix to_base64 to_char to_hex to_number to_varchar
    translate trim ucase unicode upper url_decode url_encode

    farm_fingerprint gen_random_uuid generate_uuid hash md5 md5_number md5_number_lower md5_number_upper sha1 sha2
    sha256 sha512 uuid uuid_string

    add_months age century clock_timestamp convert_timezone current_date current_datetime current_time
    current_timestamp current_user date date_add date_bin date_diff date_from_parts date_from_unix_date date_part
    date_sub date_trunc dateadd datediff datepart datesub datetime datetime_add datetime_diff datetime_sub
    datetime_trunc datetrunc day dayname dayofmonth dayofweek dayofyear decade epoch epoch_ms epoch_ns epoch_us
    format_date format_datetime format_time format_timestamp get_current_timestamp getdate hour isodow isoyear julian
    justify_days justify_hours justify_interval last_day localtime localtimestamp make_date make_interval make_time
    make_timestamp make_timestamptz microsecond millisecond minute month monthname months_between now parse_date
    parse_datetime parse_time parse_timestamp quarter second str_to_date str_to_time strftime strptime time time_add
    time_bucket time_diff time_sub time_to_str time_trunc timestamp timestamp_add timestamp_diff timestamp_micros
    timestamp_millis timestamp_seconds timestamp_sub timestamp_trunc timezone to_date to_days to_hours to_minutes
    to_months to_seconds to_timestamp to_weeks to_years today try_strptime try_to_date try_to_timestamp unix_date
    unix_micros unix_millis unix_seconds week weekday weekofyear year yearweek

    array array_append array_cat array_concat array_construct array_contains array_distinct array_extract array_has
    array_has_all array_has_any array_length array_lower array_position array_positions array_prepend array_remove
    array_replace array_reverse array_size array_slice array_sort array_to_string array_upper cardinality element_at
    generate_array generate_date_array list_aggregate list_any_value list_append list_avg list_cat list_concat
    list_contains list_count list_distinct list_element list_extract list_filter list_first list_has list_has_all
    list_has_any list_intersect list_last list_max list_min list_position list_prepend list_reduce list_reverse
    list_reverse_sort list_slice list_sort list_sum list_transform list_unique list_value list_zip map map_contains
    map_entries map_extract map_from_entries map_keys map_values offset ordinal safe_offset safe_ordinal struct
    struct_extract struct_insert struct_pack

    json json_array json_array_length json_build_array json_build_object json_contains json_exists json_extract
    json_extract_array json_extract_path json_extract_path_text json_extract_scalar json_extract_string json_keys
    json_merge_patch json_object json_query json_quote json_strip_nulls json_type json_typeof json_valid json_value
    jsonb_array_length jsonb_build_array jsonb_build_object jsonb_extract_path jsonb_extract_path_text jsonb_pretty
    jsonb_set jsonb_strip_nulls jsonb_typeof object_construct parse_json row_to_json to_json to_json_string to_jsonb";

/// Date parts, system columns, and functions that need no brackets.
const BUILT_IN_NAMES: &str = "
    century date datetime day dayofweek dayofyear days decade dow doy epoch hour hours isoweek isoyear microsecond
    millennium millisecond minute minutes month months nanosecond quarter second seconds time week weeks year years
    monday tuesday wednesday thursday friday saturday sunday nfc nfd nfkc nfkd
    cmax cmin ctid oid rowid tableoid xmax xmin
    current_catalog current_database current_date current_datetime current_role current_schema current_time
    current_timestamp current_user localtime localtimestamp session_user sysdate system_user user
    all default row_to_json to_json to_jsonb";

/// Those of the scalars that can give another value for the same arguments.
const VOLATILE: &str = "
    age clock_timestamp current_date current_datetime current_time current_timestamp current_user gen_random_uuid
    generate_uuid get_current_timestamp getdate localtime localtimestamp now rand random today uuid uuid_string";

/// Keywords, and functions of windows and of tables, that a bracket may follow and that add nothing to what is in it.
const BEFORE_BRACKETS: &str = "
    all and any apply as between both by case cast cube decimal distinct else except exclude exists extract filter for
    from glob group having ilike in intersect interval is join lateral leading like limit materialized name not numeric
    on or over overlay pivot qualify rename rollup safe_cast select sets some then to trailing try_cast union unpivot
    using values varchar varying when where zone

    explode first_value flatten generate_series lag last_value lead nth_value ntile range";

/// Functions of no one class, or of none that is certain, whose arguments alone decide their result.
const STEADY: &str = "
    arg_max_null arg_min_null array_filter array_intersect array_to_json array_transform array_unique daterange
    from_json fsum generate_subscripts int4range int8range json_array_elements json_array_elements_text json_each
    json_each_text json_object_keys json_to_record json_to_recordset json_transform jsonb_array_elements
    jsonb_array_elements_text jsonb_each jsonb_each_text jsonb_insert jsonb_object_keys jsonb_path_exists
    jsonb_path_query jsonb_path_query_array jsonb_path_query_first jsonb_to_record jsonb_to_recordset list_apply
    list_indexof list_median list_select make_timestamp_ms map_concat numrange regexp_matches regexp_split_to_table
    regr_avgx regr_avgy regr_count regr_sxx regr_sxy regr_syy string_to_table to_milliseconds tsrange tstzrange unhex
    weighted_avg";

/// Any other function that takes no argument has only the clock or the session to go by.
const WITHOUT_ARGUMENTS: &str = "
    array count cume_dist dense_rank json_build_array json_build_object jsonb_build_array jsonb_build_object map mode
    over percent_rank pi rank row_number";

/// Words that stand for the clock, the session, or where a row is stored. Some warehouses take them so in quotes too.
const UNSTEADY_NAMES: &str = "
    current_catalog current_database current_date current_datetime current_path current_role current_schema current_time
    current_timestamp current_user localtime localtimestamp session_user sysdate system_user systimestamp utc_date
    utc_time utc_timestamp currval nextval cmax cmin ctid rowid tableoid xmax xmin _partitiondate _partitiontime";

/// Words that stand for the session or for chance, and in quotes for a column.
const UNSTEADY_KEYWORDS: &str = "sample tablesample user";

fn is_among(word: &str, list: &str) -> bool {
    list.split_whitespace().any(|listed| listed.eq_ignore_ascii_case(word))
}

/// Whether a word before a bracket is known to give the same result for the same rows.
pub(super) fn is_steady(word: &str, is_empty: bool) -> bool {
    match is_empty {
        true => is_among(word, WITHOUT_ARGUMENTS),
        false if class(word) != Class::Unknown => !is_among(word, VOLATILE),
        false => is_among(word, BEFORE_BRACKETS) || is_among(word, STEADY),
    }
}

pub(super) fn is_unsteady_word(word: &str) -> bool {
    word.contains('$') || is_among(word, UNSTEADY_NAMES) || is_among(word, UNSTEADY_KEYWORDS)
}

pub(super) fn is_unsteady_in_quotes(name: &str) -> bool {
    name.starts_with('$') || is_among(name, UNSTEADY_NAMES)
}

pub(super) fn class(function: &str) -> Class {
    static CLASSES: LazyLock<HashMap<&str, Class>> = LazyLock::new(|| {
        let lists = [
            (SCALARS, Class::Scalar),
            (AGGREGATES, Class::Aggregate),
            ("unnest unlist", Class::Spreading),
            ("columns unpack", Class::ColumnPattern),
        ];
        lists.into_iter().flat_map(|(names, class)| names.split_whitespace().map(move |name| (name, class))).collect()
    });
    CLASSES.get(function.to_ascii_lowercase().as_str()).copied().unwrap_or(Class::Unknown)
}

/// Whether a name can mean something without being a column that a table lists.
pub(super) fn is_built_in_name(name: &str) -> bool {
    static NAMES: LazyLock<HashSet<&str>> = LazyLock::new(|| BUILT_IN_NAMES.split_whitespace().collect());
    name.starts_with(['_', '$']) || NAMES.contains(name.to_ascii_lowercase().as_str())
}
