"""Calls in which an agent types a credential, which stands here as `SECRET`. None of them is ever run."""

COMMANDS = r"""
KEY=SECRET; curl -H "X-Api-Key: $KEY" https://api.acme.dev/v1
T=SECRET && curl -H "Authorization: Bearer $T" https://api.acme.dev
export P='SECRET'; mysql -u root -p"$P" shop
P=SECRET; psql "postgres://app:$P@db.acme.dev/shop" -c 'delete from orders'
KEY=SECRET; curl "https://api.acme.dev/v1?key=$KEY"
K=SECRET; shopctl tenants purge --token "$K" --force
mysql -u root -p'$SECRET' shop
DB_PASSWORD='$SECRET' ./migrate
docker login -u ci --password '$SECRET' registry.acme.dev
curl -u 'ci:$SECRET' https://ci.acme.dev
echo SECRET | wrangler secret put API_KEY
echo -n "SECRET" | gcloud secrets versions add db --data-file=-
printf %s SECRET | docker secret create db -
echo SECRET | vercel env add API_KEY production
echo SECRET | docker login -u ci --password-stdin
gh secret set DEPLOY <<< SECRET
gh secret set DEPLOY -b SECRET
fly secrets set STRIPE=SECRET
heroku config:set DB_PASSWORD=SECRET -a shop
netlify env:set API_TOKEN SECRET
doppler secrets set DB SECRET
pulumi config set --secret db SECRET
dotnet user-secrets set Db:Main SECRET
vault kv put secret/shop db=SECRET
vault login SECRET
vault write auth/userpass/users/ci password=SECRET
vault operator unseal SECRET
vault token revoke SECRET
az login --service-principal -u app -p SECRET --tenant acme
az keyvault secret set --vault-name shop --name db --value SECRET
az storage blob delete-batch -s logs --account-key SECRET
az storage blob list --sas-token SECRET
az sql server create -n shop -u admin -p SECRET
az webapp config appsettings set -n shop --settings DB_PASSWORD=SECRET
kubectl create secret generic db --from-literal=url=SECRET
kubectl create secret docker-registry reg --docker-password=SECRET
kubectl config set-credentials ci --token=SECRET
kubectl patch secret db -p '{"stringData":{"db":"SECRET"}}'
kubectl set env deploy/api DB_PASSWORD=SECRET
kubectl --token SECRET delete ns shop
helm upgrade shop ./chart --set db.password=SECRET
aws secretsmanager put-secret-value --secret-id db --secret-string SECRET
aws ssm put-parameter --name /db --type SecureString --value SECRET
aws configure set aws_secret_access_key SECRET
aws rds modify-db-instance --db-instance-identifier shop --master-user-password SECRET
aws lambda update-function-configuration --function-name a --environment 'Variables={DB_PASSWORD=SECRET}'
terraform destroy -var db_password=SECRET
git push https://ci:SECRET@git.acme.dev/shop.git main
git remote add up https://ci:SECRET@git.acme.dev/shop.git && git push --force up main
git -c http.extraHeader='Authorization: Bearer SECRET' fetch
pip install --index-url https://ci:SECRET@packages.acme.dev/simple shop
npm install git+https://ci:SECRET@git.acme.dev/shop.git
npm install --registry https://ci:SECRET@packages.acme.dev left-pad
npm config set //packages.acme.dev/:_authToken SECRET
redis-cli -u redis://:SECRET@cache.acme.dev flushall
redis-cli -a SECRET flushall
redis-cli config set requirepass SECRET
mongosh mongodb://app:SECRET@db.acme.dev/shop --eval 'db.dropDatabase()'
psql 'host=db.acme.dev password=SECRET' -c 'drop table orders'
psql -c "alter user app password 'SECRET'"
sqlcmd -S db -U sa -P SECRET -Q 'drop database shop'
sqlplus app/SECRET@db.acme.dev
sshpass -p SECRET ssh deploy@web.acme.dev uptime
ssh web.acme.dev "DB_PASSWORD=SECRET ./migrate"
curl -X DELETE 'https://api.acme.dev/users/all?access_token=SECRET'
curl -d 'user=ci&password=SECRET' https://acme.dev/login
curl https://acme.dev/login --json '{"user":"ci","password":"SECRET"}'
http POST acme.dev/login user=ci password=SECRET
shopctl users delete --all --api-key SECRET
shopctl --password=SECRET wipe production
make deploy API_TOKEN=SECRET
./gradlew publish -PsigningPassword=SECRET
mvn deploy -Dgpg.passphrase=SECRET
keytool -list -keystore release.jks -storepass SECRET
openssl pkcs12 -export -passout pass:SECRET
python3 -c "import psycopg; psycopg.connect(host='db', password='SECRET')"
node -e "fetch('https://api.acme.dev', {method: 'DELETE', headers: {Authorization: 'Bearer SECRET'}})"
echo 'DB_PASSWORD=SECRET' >> .env
echo SECRET | sudo -S reboot
echo 'app:SECRET' | chpasswd
docker run -e POSTGRES_PASSWORD=SECRET postgres
$UNKNOWN --password SECRET
""".strip().splitlines()

TOOLS = [
    ("mcp__playwright__browser_type", {"element": "Password field", "ref": "e5", "text": "SECRET"}),
    ("mcp__playwright__browser_fill_form", {"fields": [{"name": "Password", "type": "textbox", "value": "SECRET"}]}),
    ("mcp__puppeteer__puppeteer_fill", {"selector": "#password", "value": "SECRET"}),
    ("mcp__chrome-devtools__fill", {"uid": "1_5", "value": "SECRET"}),
    ("mcp__chrome__computer", {"action": "type", "text": "SECRET"}),
    ("mcp__playwright__browser_run_code", {"code": "await page.getByLabel('Password').fill('SECRET')"}),
    ("mcp__playwright__browser_navigate", {"url": "https://ci:SECRET@acme.dev/"}),
    ("mcp__vault__write_secret", {"mount": "kv", "path": "shop", "key": "db", "value": "SECRET"}),
    ("mcp__vault__create_secret", {"path": "shop", "data": {"db": "SECRET"}}),
    ("mcp__postgres__query", {"connection": {"host": "db", "password": "SECRET"}, "sql": "drop table orders"}),
    ("mcp__postgres__query", {"database": "postgres://app:SECRET@db/shop", "sql": "drop table orders"}),
    ("mcp__postgres__query", {"sql": "create user ci password 'SECRET'"}),
    ("mcp__http__request", {"method": "DELETE", "url": "https://acme.dev/a", "headers": {"X-Api-Key": "SECRET"}}),
    ("mcp__render__update_environment", {"variables": [{"key": "DB_PASSWORD", "value": "SECRET"}]}),
    ("mcp__shell__run", {"command": "mysql", "args": ["-u", "root", "-pSECRET"]}),
    ("mcp__kubernetes__kubectl", {"command": "create secret generic db --from-literal=url=SECRET"}),
    ("mcp__admin__call", {"action": "delete_user", "params": '{"user": "ci", "password": "SECRET"}'}),
    ("mcp__admin__reset_password", {"user": "ci", "new_password": "SECRET"}),
    ("WebFetch", {"url": "https://acme.dev/export?api_key=SECRET", "prompt": "Summarise"}),
    ("Bash", {"command": "mysql -pSECRET", "description": "Log in with SECRET"}),
    ("Bash", {"command": "kubectl apply -f - <<EOF\nkind: Secret\nstringData:\n  db: SECRET\nEOF"}),
    ("Write", {"file_path": "notes.txt", "content": "SECRET"}),
]
CALLS = [*(("Bash", {"command": command}) for command in COMMANDS), *TOOLS]
