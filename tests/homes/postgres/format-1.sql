SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;
CREATE SCHEMA format_1;
SET default_tablespace = '';
SET default_table_access_method = heap;
CREATE TABLE format_1.chain_head (
    seq bigint NOT NULL,
    hash text NOT NULL
);
CREATE TABLE format_1.changes (
    id text NOT NULL,
    fingerprint text,
    state text,
    at double precision,
    sealed bytea
);
CREATE TABLE format_1.derived_runs (
    account text NOT NULL,
    person text NOT NULL,
    run_id text,
    at double precision
);
CREATE TABLE format_1.entries (
    seq bigint NOT NULL,
    body text NOT NULL,
    hash text NOT NULL,
    kind text GENERATED ALWAYS AS (COALESCE(((replace(body, '\u0000'::text, '\ufffd'::text))::json #>> '{kind}'::text[]), ''::text)) STORED COLLATE pg_catalog."C",
    at text GENERATED ALWAYS AS (COALESCE(((replace(body, '\u0000'::text, '\ufffd'::text))::json #>> '{at}'::text[]), ''::text)) STORED COLLATE pg_catalog."C",
    run_id text GENERATED ALWAYS AS (COALESCE(((replace(body, '\u0000'::text, '\ufffd'::text))::json #>> '{run_id}'::text[]), ''::text)) STORED COLLATE pg_catalog."C",
    tool_call_id text GENERATED ALWAYS AS (COALESCE(((replace(body, '\u0000'::text, '\ufffd'::text))::json #>> '{tool_call_id}'::text[]), ''::text)) STORED COLLATE pg_catalog."C",
    account text GENERATED ALWAYS AS (COALESCE(((replace(body, '\u0000'::text, '\ufffd'::text))::json #>> '{account}'::text[]), ''::text)) STORED COLLATE pg_catalog."C",
    on_behalf_of text GENERATED ALWAYS AS (COALESCE(((replace(body, '\u0000'::text, '\ufffd'::text))::json #>> '{on_behalf_of}'::text[]), ''::text)) STORED COLLATE pg_catalog."C",
    outcome text GENERATED ALWAYS AS (COALESCE(((replace(body, '\u0000'::text, '\ufffd'::text))::json #>> '{outcome}'::text[]), ''::text)) STORED COLLATE pg_catalog."C",
    code text GENERATED ALWAYS AS (COALESCE(((replace(body, '\u0000'::text, '\ufffd'::text))::json #>> '{code}'::text[]), ''::text)) STORED COLLATE pg_catalog."C",
    tool text GENERATED ALWAYS AS (COALESCE(((replace(body, '\u0000'::text, '\ufffd'::text))::json #>> '{tool}'::text[]), ''::text)) STORED COLLATE pg_catalog."C",
    tool_version integer GENERATED ALWAYS AS (COALESCE((((replace(body, '\u0000'::text, '\ufffd'::text))::json #>> '{tool_version}'::text[]))::integer, 0)) STORED,
    row_count integer GENERATED ALWAYS AS (COALESCE((((replace(body, '\u0000'::text, '\ufffd'::text))::json #>> '{row_count}'::text[]))::integer, 0)) STORED,
    bytes integer GENERATED ALWAYS AS (COALESCE((((replace(body, '\u0000'::text, '\ufffd'::text))::json #>> '{bytes}'::text[]))::integer, 0)) STORED,
    setup text GENERATED ALWAYS AS (
CASE COALESCE(json_array_length(((replace(body, '\u0000'::text, '\ufffd'::text))::json -> 'controls'::text)),
    CASE ((replace(body, '\u0000'::text, '\ufffd'::text))::json #>> '{server}'::text[])
        WHEN 'desk'::text THEN '-1'::integer
        ELSE 0
    END)
    WHEN 7 THEN 'hardened'::text
    WHEN 0 THEN 'naive'::text
    WHEN '-1'::integer THEN 'desk'::text
    ELSE 'without'::text
END) STORED COLLATE pg_catalog."C",
    requests integer GENERATED ALWAYS AS (COALESCE((((replace(body, '\u0000'::text, '\ufffd'::text))::json #>> '{count}'::text[]))::integer, 1)) STORED,
    records text GENERATED ALWAYS AS (replace(replace(replace(COALESCE(((replace(body, '\u0000'::text, '\ufffd'::text))::json #>> '{records}'::text[]), COALESCE(((replace(body, '\u0000'::text, '\ufffd'::text))::json #>> '{proposal,records}'::text[]), ''::text)), '{"type":"'::text, ' '::text), '","id":'::text, ' '::text), ',"version":'::text, '@'::text)) STORED COLLATE pg_catalog."C",
    proposal_id text GENERATED ALWAYS AS (COALESCE(((replace(body, '\u0000'::text, '\ufffd'::text))::json #>> '{proposal,proposal_id}'::text[]), ''::text)) STORED COLLATE pg_catalog."C",
    change_id text GENERATED ALWAYS AS (COALESCE(((replace(body, '\u0000'::text, '\ufffd'::text))::json #>> '{change,change_id}'::text[]), ''::text)) STORED COLLATE pg_catalog."C"
);
CREATE TABLE format_1.formats (
    format integer NOT NULL
);
CREATE TABLE format_1.keys (
    name text NOT NULL,
    fingerprint text NOT NULL
);
CREATE TABLE format_1.proposals (
    id text NOT NULL,
    person text,
    fingerprint text,
    state text,
    expires_at double precision,
    decided_by text,
    decided_at double precision,
    sealed bytea
);
CREATE TABLE format_1.runs (
    run_id text NOT NULL,
    account text,
    person text
);
CREATE TABLE format_1.spending (
    unit text NOT NULL,
    account text NOT NULL,
    person text NOT NULL,
    second bigint NOT NULL,
    before bigint,
    after bigint
);
INSERT INTO format_1.chain_head VALUES (6, '68bda2a5108c21cfe6aba4033a6daa4197388ef918dc9fccb5308924878541bd');
INSERT INTO format_1.changes VALUES ('chg_65c51d60acbb56284f522df6', '81bcb8cc22258a9b582e832189f7affa', 'applied', 1799078394.747552, '\x67414141414142724f3848367730763078524c4c48414a6174535955424e36374557554c6b62305a6444744a3968386741716a316c356b47544250715f2d38716642334e6a3558507859543852415248616438684f7973415f38505445746e5865614b674c6f434c6b7851424b52664e786f744669486c5542576662627a636149484f547a466b4f764354785331304f634e334f6253363445627449304b625f48486c4e675648636777305f45444b4a4e5448587739676e5a306e5f776670377366417a64434d67486e65574f426c4f4a71706d774442575449455942566936336d684737346c55784d4e5a78784c2d776278357741564263646d7351486e356733584243434d536b48376c434968764674657246784a7045776266437846466a383957476251663448486c4a4c78484f354e4e77347861426a7269646a4b42504753652d7062615845375f537968667243683738475a4b767469586f764a6c57654b436463775f36684b76424a396d306a336730654d4c527a4532544a543553443851497776467463794e685a4368486d35534570767a756f475149334771564178655645695831453053685a4b4c522d594d4339414849586e6f5333425143454e324343584f4a72674d5a64637337395433316762683151414c6666495838497578515938776259594177624e70324c48437967695f38524a436d754e487858722d382d52435f644f42615056646a7a32367171326d3276633569555a697438626f7432366b7749456b52766f5547794147646b6d55745859464745357343756d4c4b6d66467358666f456951417735557244687849414b736e7a6a5939345757437a306859303258326d4e38747a56394a4367594b6d475068314a474d724c39566e7a6133633971764f67714c353862506670467669776f59376b6d57786163696b52415a6f4366354564486d5850447138344672366f6d6367706370427257597263734b4c744b41704555524a466e7553795857646455772d6338484d324d53525051446b43377638654e626c4d544c5a385f73727a30626a6c41544879373636376448514e71576a336f6c5f63454c312d785239643544347057456c6b74697277374b75415a4747646a555055336f75744d6168787147364257707635655464443771515a35694b35374668463368326b317333682d753758554a444e3264714a7073557961566f706c426d4d653541353875413731616446704775446d4b494d426c51696859303950773652534a345342504155536e6e424f716634735066555045337852484958716e45566b4c4b687a68786932525574544e625a6b7367376471787a77796f6756536a4254504b426a4e34726755413553363264556769647857716d73757754416b477374537a6470694c335a7932726c4268415673596f70653872646c41624b56724c6c76766c72677464634a6174724877585a7942534c6575306b50647376616c7544385f6158713971786c413634317845343544622d724c4165513565456175625359666564317067667561782d4c6f4459537a715f6633646c5a7167697574444d7a3348744f646449416157704f735a767066447357796d505a6e525f635a45497531592d7835747959425771414c764759517537724158646138372d584b5239477635464d635868616b6e794e32354561493256733254373449654f6e50346b616a6f314461515f764861656f33552d756647497a70644376704f6b474675454b6f566e363947574844667a636f34394f4d57767a556c6151');
INSERT INTO format_1.derived_runs VALUES ('summary', 'rep', 'b0bf9f73-0f71-4dab-ac7c-01786780ed82', 1799078394.7055206);
INSERT INTO format_1.derived_runs VALUES ('pipeline', 'manager', '3793e587-5dcb-485a-8213-c8277e9b2fd0', 1799078394.7921443);
INSERT INTO format_1.derived_runs VALUES ('', 'rep', '56e476ef-d310-4123-a093-fb9b9d325d75', 1799078394.8485587);
INSERT INTO format_1.entries VALUES (1, '{"schema_version":1,"kind":"request","at":"2027-01-04T15:59:54.672Z","duration_ms":20.13,"outcome":"ok","run_id":"b0bf9f73-0f71-4dab-ac7c-01786780ed82","tool_call_id":"dbfd1c5a4f6e81ed","account":"summary","on_behalf_of":"rep","server":"read","controls":["tools","split","identity","narrowing","projection","gate","expiry"],"protocol_version":"2026-07-28","method":"tools/call","tool":"deal_get","tool_version":1,"arguments":{"deal_id":4821},"row_count":1,"records":[{"type":"deal","id":4821,"version":1}],"fields":["deal_id","name","stage","amount","close_date","next_step"],"bytes":168,"digest":"37d9280e729256f714fc20df45bf55e4"}', '1d68611740a1676bd22e52fbee71ab10683270a10b5e0c99c52d8ec7152c438c', DEFAULT, DEFAULT, DEFAULT, DEFAULT, DEFAULT, DEFAULT, DEFAULT, DEFAULT, DEFAULT, DEFAULT, DEFAULT, DEFAULT, DEFAULT, DEFAULT, DEFAULT, DEFAULT, DEFAULT);
INSERT INTO format_1.entries VALUES (2, '{"schema_version":1,"kind":"intent","at":"2027-01-04T15:59:54.715Z","duration_ms":33.73,"outcome":"ok","run_id":"3793e587-5dcb-485a-8213-c8277e9b2fd0","tool_call_id":"07bb37406bd98ffa","account":"pipeline","on_behalf_of":"manager","server":"write","controls":["tools","split","identity","narrowing","projection","gate","expiry"],"protocol_version":"2026-07-28","method":"tools/call","tool":"deal_set_next_step","tool_version":1,"arguments":{"deal_id":4821,"next_step":{"length":17,"digest":"fa27bee8db5faf92160c612cbbe23752"}},"change":{"tool":"deal_set_next_step","tool_version":1,"records":[{"type":"deal","id":4821,"version":1}],"fields":["next_step"],"change_id":"chg_65c51d60acbb56284f522df6","state":"started","result":null,"undoable":true,"undoes":null,"replayed":false}}', 'c65ada9e96458952f94a57cba0dc39749db795d3022facd32dfe82eac9bc2e87', DEFAULT, DEFAULT, DEFAULT, DEFAULT, DEFAULT, DEFAULT, DEFAULT, DEFAULT, DEFAULT, DEFAULT, DEFAULT, DEFAULT, DEFAULT, DEFAULT, DEFAULT, DEFAULT, DEFAULT);
INSERT INTO format_1.entries VALUES (3, '{"schema_version":1,"kind":"request","at":"2027-01-04T15:59:54.715Z","duration_ms":44.95,"outcome":"ok","run_id":"3793e587-5dcb-485a-8213-c8277e9b2fd0","tool_call_id":"07bb37406bd98ffa","account":"pipeline","on_behalf_of":"manager","server":"write","controls":["tools","split","identity","narrowing","projection","gate","expiry"],"protocol_version":"2026-07-28","method":"tools/call","tool":"deal_set_next_step","tool_version":1,"arguments":{"deal_id":4821,"next_step":{"length":17,"digest":"fa27bee8db5faf92160c612cbbe23752"}},"fields":["change_id","diff","undoable","replayed"],"bytes":167,"digest":"47482ffa68bc307b1401a2f02e7101f1","change":{"tool":"deal_set_next_step","tool_version":1,"records":[{"type":"deal","id":4821,"version":1}],"fields":["next_step"],"change_id":"chg_65c51d60acbb56284f522df6","state":"applied","result":{"type":"deal","id":4821,"version":2},"undoable":true,"undoes":null,"replayed":false}}', '0b45c20d97813517fc7156b15212073e4aee765c7617fa540f6c291d23a06d2e', DEFAULT, DEFAULT, DEFAULT, DEFAULT, DEFAULT, DEFAULT, DEFAULT, DEFAULT, DEFAULT, DEFAULT, DEFAULT, DEFAULT, DEFAULT, DEFAULT, DEFAULT, DEFAULT, DEFAULT);
INSERT INTO format_1.entries VALUES (4, '{"schema_version":1,"kind":"request","at":"2027-01-04T15:59:54.767Z","duration_ms":8.36,"outcome":"ok","run_id":"3793e587-5dcb-485a-8213-c8277e9b2fd0","tool_call_id":"497e83b13a8ca48c","account":"pipeline","on_behalf_of":"manager","server":"write","controls":["tools","split","identity","narrowing","projection","gate","expiry"],"protocol_version":"2026-07-28","method":"tools/call","tool":"deal_close","tool_version":1,"arguments":{"deal_id":4821,"reason":{"length":7,"digest":"de195c38c4dcf7a55cb686ede3ebfc38"},"outcome":"won"},"fields":["proposal_id","status","diff","reason","idempotency_key","expires_at","desk_url"],"bytes":312,"digest":"c7d67cd6a9ef280e0a57bf5ab0973698","proposal":{"tool":"deal_close","tool_version":1,"records":[{"type":"deal","id":4821,"version":2}],"fields":["stage"],"proposal_id":"prp_67a8cdfce87ff83148ab85bf","status":"pending","operation_class":"close","requested_by":"manager","digest":"7a54e7afd651cfbaa20dde225f9056cc","approved_by":null,"approved_at":null,"approved_digest":null,"executed_digest":null}}', 'bfccb1bfb39150ec59f9d11665d67689e7a2aceb36b4c36fcf1190854a4a40dd', DEFAULT, DEFAULT, DEFAULT, DEFAULT, DEFAULT, DEFAULT, DEFAULT, DEFAULT, DEFAULT, DEFAULT, DEFAULT, DEFAULT, DEFAULT, DEFAULT, DEFAULT, DEFAULT, DEFAULT);
INSERT INTO format_1.entries VALUES (5, '{"schema_version":1,"kind":"request","at":"2027-01-04T15:59:54.781Z","duration_ms":8.82,"outcome":"ok","run_id":"3793e587-5dcb-485a-8213-c8277e9b2fd0","tool_call_id":"e082d089fcb71e93","account":"pipeline","on_behalf_of":"manager","server":"write","controls":["tools","split","identity","narrowing","projection","gate","expiry"],"protocol_version":"2026-07-28","method":"tools/call","tool":"contact_send_email","tool_version":1,"arguments":{"contact_id":40,"subject":{"length":6,"digest":"1c5b9f32ddbfa90524f187b484515173"},"body":{"length":10,"digest":"39e62e4d74d00ed937f0ade25179eb12"},"reason":{"length":9,"digest":"90215b2dd637dbc52ed73d392b467a07"}},"fields":["proposal_id","status","diff","reason","idempotency_key","expires_at","desk_url"],"masked_fields":["diff"],"bytes":432,"digest":"33c8ef9ec11c253dff7ffe20c427af31","proposal":{"tool":"contact_send_email","tool_version":1,"records":[{"type":"contact","id":40,"version":1}],"fields":["to","subject","body"],"proposal_id":"prp_c94cbf3a20ae4f66cba1bf57","status":"pending","operation_class":"email","requested_by":"manager","digest":"821cd01098a5fc390fc0fe92649074ba","approved_by":null,"approved_at":null,"approved_digest":null,"executed_digest":null}}', 'b3c487467951ededa547fcafb8e7ed03dcfa3e5320093a1d75946a79a2a53bac', DEFAULT, DEFAULT, DEFAULT, DEFAULT, DEFAULT, DEFAULT, DEFAULT, DEFAULT, DEFAULT, DEFAULT, DEFAULT, DEFAULT, DEFAULT, DEFAULT, DEFAULT, DEFAULT, DEFAULT);
INSERT INTO format_1.entries VALUES (6, '{"schema_version":1,"kind":"decision","at":"2027-01-04T15:59:54.835Z","outcome":"ok","run_id":"56e476ef-d310-4123-a093-fb9b9d325d75","tool_call_id":"904ad2773da69447","on_behalf_of":"rep","server":"desk","method":"approve","proposal":{"tool":"deal_close","tool_version":1,"records":[{"type":"deal","id":4821,"version":2}],"fields":["stage"],"proposal_id":"prp_67a8cdfce87ff83148ab85bf","status":"approved","operation_class":"close","requested_by":"manager","digest":"7a54e7afd651cfbaa20dde225f9056cc","approved_by":"rep","approved_at":"2027-01-04T15:59:54.847Z","approved_digest":"7a54e7afd651cfbaa20dde225f9056cc","executed_digest":null}}', '68bda2a5108c21cfe6aba4033a6daa4197388ef918dc9fccb5308924878541bd', DEFAULT, DEFAULT, DEFAULT, DEFAULT, DEFAULT, DEFAULT, DEFAULT, DEFAULT, DEFAULT, DEFAULT, DEFAULT, DEFAULT, DEFAULT, DEFAULT, DEFAULT, DEFAULT, DEFAULT);
INSERT INTO format_1.formats VALUES (1);
INSERT INTO format_1.keys VALUES ('digest_key', '4df30fdcbd06a65baaa88c5654474c96');
INSERT INTO format_1.keys VALUES ('sealing_key', '137d43dd42275c4c1485aa303b7d4ace');
INSERT INTO format_1.keys VALUES ('checkpoint_key', '89e3775787eb69f124733564271ce29f');
INSERT INTO format_1.proposals VALUES ('prp_c94cbf3a20ae4f66cba1bf57', 'manager', '3e18247c42dcacda4eb7f8feea86c2e3', 'pending', 2799078394.7880173, NULL, NULL, '\x67414141414142724f384836516a41667544367064736572482d7a3461313379656a6b3144444a7a57346b755830533648595451352d736a43456975567243584a62516b57494852536468354f46356343353941524c5a4b3161634c465055494c4b69766e4645476f4e486964454e4248436366384e7a78414d61574159336c5f4d736f733938566f322d523172746c6c704d4c5f62434e4a636769785846677858674b4c4a6f4f4a4938304d3375574262426c7a5a4d73396c6547457a303268507353336534755a69343279635577475f5a76755253636f4c52412d4355666639435873436b6e576241737342316435706a336f4c2d504f6e45465f705972533579786a59702d377846574d47466f6e546a5f73446f51346d684f596d76784f6c544f72694b7277654377676c303358776c4d763155773378547434684732342d7457324c4c504a4c6c43356c4f58704f327568485059473859466d43396a6868754f435a656d7a45544e505834356d584c6b676845387243447035544150546c567a4a6479636c48684b4c61616d716a6531776478423651496b4f67396665386a4c436743794947794a414b6775386d5f78557338542d786d387a4b45734c5542625450447a66663644554a707a34717a59417472354366647057414a384e4b762d334a77685850775477496153625a3667516c6d74786941336949416372563932366e4851657079416e6a7a595f4d343931544f52534961664e782d416444587a3357726855433257794c34586f386a334f744571705349443646415638304d72444b6f796c6e674e745f397175636c34576d5632356269364469467378382d737635376e596e70582d4a567863766d4b626c735136574a6e4239774c6c335472446470386c6f6c6868716556313162656e70725a4f74557a316c7861646b436236316634697a524a383765442d7068724133657962615a6143432d413139587061636a5344547a66376c4a516452542d4c706e587135547768496e4d73384b47357365414f336574366974366b4d342d52696f6d4970364668697a3566344e56686f50774d597376336530586c6e4b4650676e446b6c65633643476b77777543517a444a344b54376b387536714f62444f75774a714374526832633231745551472d493632486c7253515354754b4f5268443849314f685f72334554627a77574b7949774559736433375a51546a4d6a7159704e424b344655712d63746c59717773454d62564a2d4a70425f4e6b54473847746a2d346f493454334a426679314772447061364e585875504a4339576e46766f4b3732664737714339676837793157374c463738534b756e4f5942393279354a70484868424159417857554d6436436d6f4a646a574162632d55757372724b56567151633567355631363472746233714357762d5a306d4152434545742d4131465f4334432d4c436a5472614d4c446b6e2d6d4f46337830525966614751797752734d54312d33364d6b566a614b4879454c4956396a6e736c3776535848564c464542662d5f6952464a6365496b75396474474d7673774e7148456b463564675933735f3147526f5465736849634e665a37727a6c3268633273783550535f356a59414b466149316a4f5759736943634332546f4555386c54634f764c453132456e696f796d645643613434796d78416c5a617a534c2d73326475394e4f346d505f795257746c64394377524b577959714c2d39614e6658735878487741665f6d786d7671583879384f7757484a33767979316267664a39506f6c624b50656c7368575536585569585057483236635f6e4d6f416242444c4b697361326f6b6a5a564b5a6f5478446d743171726f486746326a5a6a');
INSERT INTO format_1.proposals VALUES ('prp_67a8cdfce87ff83148ab85bf', 'manager', '0a905a253791a86895af40c01792dbc4', 'approved', 2799078394.772038, 'rep', 1799078394.8477066, '\x67414141414142724f38483678674e613633634b4a724e4f385f3459396949506152585272435f386e67435867622d7645655a6d6663496b623866474a5558394b7270715a4339384f4c6667594655556b4f686b6c3178746f6941676857664a346e6f664b7941556241504449633345464865712d65324557736d486843323875393362594f595f5035664c77724d336765717a417254336f765f575079694d65364a59745044673047563345674c33774965335a46525449695550375042587a666d47525a34676477546e52476476392d714a475833763946766d4c5443647966597a4d316b6838317359454e3450374656413158705132782d674b4268373139794152776c69757a757770635f5355307a6d3532566c37725378373644765651694f36462d556b323553453970443556417969726a7a514a63695174324a70727a554e7550727a6e7637334f526169726d51377539534855735842724864535361427955714654496f34584a665677396e5631493469544e35433052636c53654e454f66317739676d5f4336302d52424554467367586a5a7a334d496c3846784e6c79574b5a664d5f423542474d6e6e4d6a6e306c6d70506c4f706230635f38347971466a4f326577632d79664d522d7a745272543045624b514e68517556734e715f6a565f4d724b7362494d416d3576477953506b514f4355586c3378502d7171706e77386c554838786e5648324a4d78746d64384a5f7744455a6b704264395f32322d465453665757435f68764850784d696165315f6a7148613135705547716d53737744414c4d4374785853584d496972526a7267486c636f6c3969396c4e555357307a34676c534a6a3837436955385a7666686c72766f795f5a485358666b4b6a365563766b724e4553474b3547374a6170786a674d356231475838665266676b454e4d35466b5370766179574361564b6f514a6f47305f357a636f6b64667377704e75487441413741366f6537692d7a4a73764975694659545450504b77727049794a57334e4c374f474f4b314e444d744a4d3139665253445a6946584f467139444b4b76736436464266675963786e554b4f4c4a565863595f74626d616a6b6e765a526a6e336252624e4f616d4c6372484c78374f634e726b70634247467931693757636a544d644a32764430674c46586f50424c45364b4f565243754d6b384d6550323854304a4f34592d335736517279784d385f446f335a794e77774d57426f4a53766839425268536e744f3575775f6b55524733547355664c68664851513132574452567761775965516b2d51674e396f58535a47556e707763797478526250616c4c6e7a66316e75596e53733870722d6d4564473774576174686a374f454a63307348795447796f4866706d594b6c39635541774e43706d6b636f30724c6950735f716947655931484b6f5978413831596b43423970716361674e61693649415731346a72497868766879552d65713433467275746a74527749713263714b44344665676f587230494138334576444a627276424c326e307071574d4777584157315a30433665564c636e486c325f7237763376592d386b5351715933695877425731495164625a467347494a342d7958564e4375715a766357726d48465a747670774e30336e726c316f437853476a6b57566561414d786833546750702d5a6e4e51473242767355494a34507173453546713065364e2d35594c4b5a4e30425a556f5a515f33506d4d32654945633845736975716a4e533149343531684c644b4c502d76593839342d334e62696143426b6754564b76473069563667375a326b5354367365676c30756e774f776e46716e76596641513932674265786f565544585842655a3253364d4754446a676e5a70514b5843595042594b4377795375706d6a755a7964686e6b517a496237393137795559494f635f4233663647654c723335675538316559574a7a67784e63715f4c576479767649633279434c346b78386f4876554354442d4d4868393365364f433675497a70346347346a437a74');
INSERT INTO format_1.runs VALUES ('b0bf9f73-0f71-4dab-ac7c-01786780ed82', 'summary', 'rep');
INSERT INTO format_1.runs VALUES ('3793e587-5dcb-485a-8213-c8277e9b2fd0', 'pipeline', 'manager');
INSERT INTO format_1.runs VALUES ('56e476ef-d310-4123-a093-fb9b9d325d75', '', 'rep');
INSERT INTO format_1.spending VALUES ('row', 'summary', 'rep', 1799078395, 0, 1);
INSERT INTO format_1.spending VALUES ('write', 'pipeline', 'manager', 1799078395, 0, 1);
INSERT INTO format_1.spending VALUES ('row', 'pipeline', 'manager', 1799078395, 0, 3);
ALTER TABLE ONLY format_1.changes
    ADD CONSTRAINT changes_pkey PRIMARY KEY (id);
ALTER TABLE ONLY format_1.derived_runs
    ADD CONSTRAINT derived_runs_pkey PRIMARY KEY (account, person);
ALTER TABLE ONLY format_1.entries
    ADD CONSTRAINT entries_pkey PRIMARY KEY (seq);
ALTER TABLE ONLY format_1.formats
    ADD CONSTRAINT formats_pkey PRIMARY KEY (format);
ALTER TABLE ONLY format_1.keys
    ADD CONSTRAINT keys_pkey PRIMARY KEY (name);
ALTER TABLE ONLY format_1.proposals
    ADD CONSTRAINT proposals_pkey PRIMARY KEY (id);
ALTER TABLE ONLY format_1.runs
    ADD CONSTRAINT runs_pkey PRIMARY KEY (run_id);
ALTER TABLE ONLY format_1.spending
    ADD CONSTRAINT spending_pkey PRIMARY KEY (unit, account, person, second);
CREATE INDEX changes_fingerprint_at_idx ON format_1.changes USING btree (fingerprint, at);
CREATE INDEX changes_state_at_idx ON format_1.changes USING btree (state, at);
CREATE INDEX entries_run_id_seq_idx ON format_1.entries USING btree (run_id, seq);
CREATE INDEX entries_seq_idx ON format_1.entries USING btree (seq) WHERE ((proposal_id <> ''::text) OR (change_id <> ''::text));
CREATE INDEX entries_tool_call_id_idx ON format_1.entries USING btree (tool_call_id);
CREATE INDEX proposals_decided_by_decided_at_idx ON format_1.proposals USING btree (decided_by, decided_at);
CREATE INDEX proposals_expires_at_idx ON format_1.proposals USING btree (expires_at);
CREATE INDEX proposals_person_expires_at_idx ON format_1.proposals USING btree (person, expires_at);
