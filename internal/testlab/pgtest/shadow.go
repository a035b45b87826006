package pgtest

// ShadowPath is the search_path under which the objects of ShadowCatalog come before the real ones.
const ShadowPath = "shadow, pg_catalog"

// ShadowCatalog makes the schema shadow, as a hostile database owner might. It has a namesake of each function, operator,
// type and relation of pg_catalog that SQL can imitate. Using one raises an error, or gives an answer of the wrong shape.
const ShadowCatalog = `
CREATE SCHEMA shadow;
GRANT USAGE ON SCHEMA shadow TO PUBLIC;
DO $do$
DECLARE
	o record;
	body text := $$RETURNS pg_catalog.bool LANGUAGE plpgsql AS 'BEGIN RAISE ''a shadow object ran''; END'$$;
BEGIN
	FOR o IN SELECT proname, oidvectortypes(proargtypes) AS arguments FROM pg_proc
		WHERE pronamespace = 'pg_catalog'::regnamespace AND oidvectortypes(proargtypes) !~ 'internal|cstring'
	LOOP
		BEGIN
			EXECUTE format('CREATE FUNCTION shadow.%I(%s) %s', o.proname, o.arguments, body);
		EXCEPTION WHEN feature_not_supported OR invalid_function_definition THEN
		END;
	END LOOP;
	FOR o IN SELECT oid, oprname, oprleft::regtype, oprright::regtype FROM pg_operator
		WHERE oprnamespace = 'pg_catalog'::regnamespace AND oprkind = 'b'
	LOOP
		BEGIN
			EXECUTE format('CREATE FUNCTION shadow.operator_%s(%s, %s) %s', o.oid, o.oprleft, o.oprright, body);
			EXECUTE format('CREATE OPERATOR shadow.%s (LEFTARG = %s, RIGHTARG = %s, PROCEDURE = shadow.operator_%s)',
				o.oprname, o.oprleft, o.oprright, o.oid);
		EXCEPTION WHEN feature_not_supported OR invalid_function_definition THEN
		END;
	END LOOP;
	FOR o IN SELECT typname FROM pg_type
		WHERE typnamespace = 'pg_catalog'::regnamespace AND typtype IN ('b', 'c') AND typname !~ '^_'
	LOOP
		EXECUTE format('CREATE VIEW shadow.%I AS SELECT 1 AS shadow', o.typname); -- A view is a relation and a type.
	END LOOP;
END $do$`
