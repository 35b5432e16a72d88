WITH columns AS (
    SELECT * FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped
), parts (catalog, oid, definition) AS (
    SELECT tableoid, oid, pg_get_triggerdef(oid) FROM pg_trigger WHERE tgrelid = c.oid AND c.relkind = 'v'
    UNION ALL
    SELECT tableoid, oid, pg_get_ruledef(oid) FROM pg_rewrite
    WHERE ev_class = c.oid AND c.relkind = 'v' AND rulename <> '_RETURN'
    UNION ALL
    SELECT 'pg_class'::regclass::oid, indexrelid, pg_get_indexdef(indexrelid) FROM pg_index WHERE indrelid = c.oid AND c.relkind = 'm'
    UNION ALL
    SELECT tableoid, oid, pg_get_statisticsobjdef(oid) FROM pg_statistic_ext WHERE stxrelid = c.oid AND c.relkind = 'm'
), policies (definition) AS (
    SELECT format(
        'CREATE POLICY %I ON %s AS %s FOR %s TO %s%s%s;',
        polname, c.oid::regclass, CASE WHEN polpermissive THEN 'PERMISSIVE' ELSE 'RESTRICTIVE' END,
        CASE polcmd WHEN 'r' THEN 'SELECT' WHEN 'a' THEN 'INSERT' WHEN 'w' THEN 'UPDATE' WHEN 'd' THEN 'DELETE' ELSE 'ALL' END,
        (SELECT string_agg(coalesce(nullif(member, 0)::regrole::text, 'PUBLIC'), ', ') FROM unnest(polroles) member),
        ' USING (' || pg_get_expr(polqual, polrelid) || ')', ' WITH CHECK (' || pg_get_expr(polwithcheck, polrelid) || ')'
    )
    FROM pg_policy WHERE polrelid = c.oid
), grants (attname, acl) AS (
    SELECT NULL::name, c.relacl UNION ALL SELECT attname, attacl FROM columns WHERE attacl IS NOT NULL
), belongings (rank, is_access, is_per_column, statement) AS (
    SELECT 1, false, false, definition FROM parts
    UNION ALL
    SELECT 1, false, false, format('ALTER TABLE %s SET TABLESPACE %I', c.oid::regclass, spcname)
    FROM pg_tablespace WHERE oid = c.reltablespace AND c.relkind = 'm'
    UNION ALL
    SELECT 1, false, true,
        format('ALTER VIEW %s ALTER %I SET DEFAULT %s', c.oid::regclass, attname, pg_get_expr(adbin, adrelid))
    FROM pg_attrdef JOIN columns ON attnum = adnum WHERE adrelid = c.oid AND c.relkind = 'v'
    UNION ALL
    -- A successor that has row security already got it from its model's statements, which know best.
    SELECT 1, false, false, format('DO %L', format(
        'BEGIN IF NOT (SELECT relrowsecurity FROM pg_catalog.pg_class WHERE oid = %L::regclass) THEN
            ALTER TABLE %s ENABLE ROW LEVEL SECURITY%s; %s
        END IF; END',
        c.oid::regclass, c.oid::regclass, CASE WHEN c.relforcerowsecurity THEN ', FORCE ROW LEVEL SECURITY' END,
        (SELECT string_agg(definition, ' ') FROM policies)
    ))
    WHERE c.relrowsecurity
    UNION ALL
    SELECT 2, false, d.objsubid > 0,
        format('COMMENT ON %s %s IS %L', CASE WHEN d.objsubid > 0 THEN 'COLUMN' ELSE o.type END, o.identity, description)
    FROM (SELECT 'pg_class'::regclass::oid, c.oid WHERE c.relkind IN ('v', 'm') UNION ALL SELECT catalog, oid FROM parts) p (catalog, oid),
        LATERAL (SELECT * FROM pg_description WHERE objoid = p.oid AND classoid = p.catalog OFFSET 0) d,
        pg_identify_object(d.classoid, d.objoid, d.objsubid) o
    UNION ALL
    -- Default privileges would give the new relation grants that the old one did not have.
    SELECT DISTINCT 3, true, false,
        format('REVOKE ALL ON %s FROM %s', c.oid::regclass, coalesce(nullif(grantee, 0)::regrole::text, 'PUBLIC'))
    FROM pg_default_acl, aclexplode(defaclacl)
    WHERE pg_get_userbyid(defaclrole) = current_user AND defaclobjtype = 'r' AND defaclnamespace IN (0, c.relnamespace)
        AND grantee <> defaclrole
    UNION ALL
    SELECT 4, true, false, format('ALTER TABLE %s OWNER TO %s', c.oid::regclass, c.relowner::regrole)
    WHERE pg_get_userbyid(c.relowner) <> current_user
    UNION ALL
    SELECT 5, true, false, format('REVOKE ALL ON %s FROM %s', c.oid::regclass, c.relowner::regrole)
    WHERE c.relacl IS NOT NULL
    UNION ALL
    -- A view cannot take over a table's policies, and with that table's grants it would show every row.
    SELECT 6, grantee = c.relowner OR NOT c.relrowsecurity, attname IS NOT NULL, format(
        'GRANT %s ON %s TO %s%s',
        string_agg(privilege_type || coalesce(' (' || quote_ident(attname) || ')', ''), ', '), c.oid::regclass,
        coalesce(nullif(grantee, 0)::regrole::text, 'PUBLIC'), CASE WHEN is_grantable THEN ' WITH GRANT OPTION' END
    )
    FROM grants, aclexplode(acl)
    GROUP BY attname, grantee, is_grantable
)
SELECT coalesce(json_agg(belongings ORDER BY rank), '[]') FROM belongings
